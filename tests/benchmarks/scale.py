"""100 and 1,000 runs of 10,000 tests: `python -m tests.benchmarks.scale`. Needs 3 GB of disk."""

import shutil

from tests.benchmarks import workloads
from tests.benchmarks.measure import TESTLEDGER, main, median, megabytes, once, row, table

TESTS = 10_000


def scale(folder):
    table("Runs", "Full build", "One more run", "Site", "Archive, logs aside")
    stored = 0
    for runs in (100, 1000):
        while stored < runs:
            batch = range(stored, min(stored + 100, runs))
            # Only the newest runs' logs are ever read, and the archive's figure leaves logs out.
            workloads.run_folders(folder / "runs", batch, TESTS, logging=0)
            once(TESTLEDGER, "add", "runs", cwd=folder)
            shutil.rmtree(folder / "runs")
            stored = batch.stop
        for cache in ("test-site", "test-archive/.cache"):
            shutil.rmtree(folder / cache, ignore_errors=True)
        per_result = megabytes(folder / "test-archive") * 1e6 / (runs * TESTS)
        full = once(TESTLEDGER, "build", cwd=folder)
        more = workloads.run_folders(folder / "more", range(runs, runs + 3), TESTS, logging=0)
        one_more = median([once(TESTLEDGER, "build", run, cwd=folder) for run in more])
        stored += len(more)
        row(
            f"{runs:,}", full, one_more, f"{megabytes(folder / 'test-site'):.0f} MB", f"{per_result:.1f} bytes a result"
        )


if __name__ == "__main__":
    main({"scale": scale})
