"""Side by side with the latest junit2html and Allure 3: `python -m tests.benchmarks.peers [SECTION]...`.

`reports` is beside junit2html. `allure` and `history` are beside Allure, need npm and take minutes.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.benchmarks import workloads
from tests.benchmarks.measure import TESTLEDGER, Cost, main, median, megabytes, once, row, table

PEERS = Path(tempfile.gettempdir(), "testledger-peers")
ROUNDS = {200: 15, 10_000: 7, 100_000: 3}
FEW_FAILING = {"failing": 0.008}
OUTAGE = {"failing": 0.008, "outage": 0.083}


def _output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@cache
def junit2html():
    """Its program and its name with its version."""
    programs = PEERS / "python/bin"
    if not (programs / "pip").exists():
        _output_of(sys.executable, "-m", "venv", programs.parent)
    _output_of(programs / "pip", "install", "-q", "--disable-pip-version-check", "--upgrade", "junit2html")
    version = _output_of(programs / "python", "-c", "import importlib.metadata as m; print(m.version('junit2html'))")
    return programs / "junit2html", f"junit2html {version}"


@cache
def allure():
    _output_of("npm", "install", "--silent", "--prefix", PEERS, "allure@3")
    program = PEERS / "node_modules/.bin/allure"
    return program, f"Allure {_output_of(program, '--version')}"


def against(peer, ours):
    return f"{peer} ({peer.seconds / ours.seconds:.1f}x)"


def _sizes(folder, *names):
    return ", ".join(f"{megabytes(folder / name):.1f} MB" for name in names)


def reports(folder):
    program, peer = junit2html()
    table("One report", peer, "testledger", "With `--max-size 0`", "Output of each")
    cases = [(200, "", {})]
    cases += [(tests, ", under 1% failing", FEW_FAILING) for tests in (10_000, 100_000)]
    cases += [(tests, ", 9% failing", OUTAGE) for tests in (10_000, 100_000)]
    commands = [
        (program, "junit.xml", "theirs.html"),
        (TESTLEDGER, "report", "junit.xml", "-o", "default.html"),
        (TESTLEDGER, "report", "junit.xml", "--max-size", 0, "-o", "whole.html"),
    ]
    for tests, name, shape in cases:
        workloads.junit(folder / "junit.xml", tests, **shape)
        rounds = [[once(*command, cwd=folder) for command in commands] for _ in range(ROUNDS[tests])]
        theirs, *ours = map(median, zip(*rounds, strict=True))
        cells = (f"{cost} ({theirs.seconds / cost.seconds:.2f}x)" for cost in ours)
        row(f"{tests:,} tests{name}", theirs, *cells, _sizes(folder, "theirs.html", "default.html", "whole.html"))


def allure_reports(folder, sizes=tuple(ROUNDS)):
    program, peer = allure()
    table("One report", "testledger", peer, "Output of each")
    for tests in sizes:
        results = workloads.junit(folder / str(tests) / "junit.xml", tests)
        report = (TESTLEDGER, "report", results, "--max-size", 0, "-o", "ours.html")
        ours, theirs = median([once(*report, cwd=folder) for _ in range(ROUNDS[tests])]), []
        # Allure cannot make one file of 100,000 tests, and takes a minute over the folder.
        rounds, flags = (1, []) if tests == 100_000 else (3, ["--single-file"])
        for _ in range(rounds):
            shutil.rmtree(folder / "allure", ignore_errors=True)
            theirs.append(once(program, "awesome", results.parent, "-o", "allure", *flags, cwd=folder))
        row(f"{tests:,} tests", ours, against(median(theirs), ours), _sizes(folder, "ours.html", "allure"))


def history(folder, total=30, tests=2000):
    program, peer = allure()
    table("History", "testledger", peer, "Our site, our archive, Allure's site")
    runs = workloads.run_folders(folder / "runs", range(total + 5), tests)

    def with_allure(run):
        return once(program, "awesome", run, "-o", f"allure/{run.name}", "-h", "history.jsonl", cwd=folder)

    def build(*inputs):
        return once(TESTLEDGER, "build", *inputs, "--max-size", 0, cwd=folder)

    ours, each = [], []
    for number, run in enumerate(runs[:total]):
        each.append(with_allure(run))
        if number % 6 == 0:  # In between, as the machine's speed drifts.
            for name in ("test-site", "test-archive"):
                shutil.rmtree(folder / name, ignore_errors=True)
            ours.append(build(*runs[:total]))
    theirs = Cost(sum(cost.seconds for cost in each), max(cost.megabytes for cost in each))
    sizes = _sizes(folder, "test-site", "test-archive", "allure")
    row(f"{total} runs of {tests:,} tests", median(ours), against(theirs, median(ours)), sizes)
    ours, theirs = map(median, zip(*[(build(run), with_allure(run)) for run in runs[total:]], strict=True))
    row("One more run", ours, against(theirs, ours), "")


if __name__ == "__main__":
    main({"reports": reports, "allure": allure_reports, "history": history})
