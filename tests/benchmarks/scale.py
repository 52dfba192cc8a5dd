"""100 and 1,000 runs of 10,000 tests: `python -m tests.benchmarks.scale`."""

import shutil

from tests.benchmarks import workloads
from tests.benchmarks.measure import TESTLEDGER, main, median, megabytes, once, row, table

TESTS = 10_000
FULL_RUNS = 30


def add(folder, runs, **shape):
    for start in range(runs.start, runs.stop, 100):
        workloads.run_folders(folder / "runs", range(start, min(start + 100, runs.stop)), TESTS, **shape)
        once(TESTLEDGER, "add", "runs", cwd=folder)
        shutil.rmtree(folder / "runs")
    shutil.rmtree(folder / "test-archive/.cache")


def scale(root):
    table("Runs", "Full build", "One more run", "Site", "Archive, logs aside")
    for runs in (100, 1000):
        # Only the runs that the site lists in full get logs: no page shows the others', and the last figure omits them.
        folder, older = root / str(runs), runs - FULL_RUNS
        add(folder, range(older), logging=0)
        per_result = megabytes(folder / "test-archive") * 1e6 / (older * TESTS)
        add(folder, range(older, runs))
        full = once(TESTLEDGER, "build", cwd=folder)
        more = workloads.run_folders(folder / "more", range(runs, runs + 3), TESTS)
        one_more = median([once(TESTLEDGER, "build", run, cwd=folder) for run in more])
        site = megabytes(folder / "test-site")
        row(f"{runs:,}", full, one_more, f"{site:.0f} MB", f"{per_result:.1f} bytes a result")


if __name__ == "__main__":
    main({"scale": scale})
