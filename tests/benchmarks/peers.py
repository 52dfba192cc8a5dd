"""Side by side with junit2html and Allure 3: `python -m tests.benchmarks.peers [reports] [history]`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import workloads
from tests.benchmarks.measure import TESTLEDGER, Cost, main, median, megabytes, once, row, table

PEERS = Path(tempfile.gettempdir(), "testledger-peers")
JUNIT2HTML = PEERS / "python/bin/junit2html"
ALLURE = PEERS / "node_modules/.bin/allure"


def install():
    if not JUNIT2HTML.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / "python"], check=True)
        subprocess.run([PEERS / "python/bin/pip", "install", "-q", "junit2html==31.1.*"], check=True)
    if not ALLURE.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", PEERS, "allure@3.18"], check=True)


def against(peer, ours):
    return f"{peer} ({peer.seconds / ours.seconds:.1f}x)"


def reports(folder):
    table("One file", "testledger", "junit2html", "Allure 3", "Output: ours, junit2html's, Allure's")
    for tests, rounds in ((200, 9), (10_000, 5), (100_000, 3)):
        results = workloads.junit(folder / str(tests) / "junit.xml", tests)
        ours, theirs, allure = [], [], []
        for number in range(rounds):
            ours.append(once(TESTLEDGER, "report", results, "--max-size", 0, "-o", "ours.html", cwd=folder))
            theirs.append(once(JUNIT2HTML, results, "theirs.html", cwd=folder))
            # Allure cannot make one file of 100,000 tests, and takes a minute over the folder.
            if number < (1 if tests == 100_000 else 3):
                shutil.rmtree(folder / "allure", ignore_errors=True)
                single = [] if tests == 100_000 else ["--single-file"]
                allure.append(once(ALLURE, "awesome", results.parent, "-o", "allure", *single, cwd=folder))
        sizes = ", ".join(f"{megabytes(folder / name):.1f} MB" for name in ("ours.html", "theirs.html", "allure"))
        cost = median(ours)
        row(f"{tests:,} tests", cost, against(median(theirs), cost), against(median(allure), cost), sizes)


def history(folder):
    table("History", "testledger", "Allure 3", "Our site, our archive, Allure's site")
    runs = workloads.run_folders(folder / "runs", range(36), 2000)

    def allure(run):
        return once(ALLURE, "awesome", run, "-o", f"allure/{run.name}", "-h", "history.jsonl", cwd=folder)

    def build(*inputs):
        return once(TESTLEDGER, "build", *inputs, "--max-size", 0, cwd=folder)

    ours, each = [], []
    for number, run in enumerate(runs[:31]):
        each.append(allure(run))
        if number % 5 == 0:  # In between, as the machine's speed drifts.
            for name in ("test-site", "test-archive"):
                shutil.rmtree(folder / name, ignore_errors=True)
            ours.append(build(*runs[:31]))
    theirs = Cost(sum(cost.seconds for cost in each), max(cost.megabytes for cost in each))
    sizes = ", ".join(f"{megabytes(folder / name):.0f} MB" for name in ("test-site", "test-archive", "allure"))
    row("31 runs of 2,000 tests", median(ours), against(theirs, median(ours)), sizes)
    ours, theirs = map(median, zip(*[(build(run), allure(run)) for run in runs[31:]], strict=True))
    row("One more run", ours, against(theirs, ours), "")


if __name__ == "__main__":
    install()
    main({"reports": reports, "history": history})
