"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

TESTLEDGER = Path(sys.executable).with_name("testledger")
# A child's peak memory counts its parent's at the fork, so a small process starts it and reports back.
LAUNCHER = """
import os, subprocess, sys, threading, time
helpers = {}
def watch_helpers():
    while not time.sleep(0.1):
        try:
            for pid in open(f"/proc/{child.pid}/task/{child.pid}/children").read().split():
                helpers[pid] = int(open(f"/proc/{pid}/status").read().split("VmHWM:")[1].split()[0])
        except (OSError, IndexError):
            pass
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
threading.Thread(target=watch_helpers, daemon=True).start()
_, status, usage = os.wait4(child.pid, 0)
peak = usage.ru_maxrss + sum(helpers.values())
print(time.perf_counter() - began, peak / 1024, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # Peak resident memory, with that of each process it started.

    def __str__(self):
        return f"{self.seconds:.{3 if self.seconds < 1 else 2}f} s, {self.megabytes:.0f} MB"


def once(*command, cwd, exits=(0,)):
    environment = {"PATH": os.environ["PATH"], "HOME": str(cwd), "ALLURE_NO_ANALYTICS": "true", "LANG": "C.UTF-8"}
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, cwd=cwd, env=environment, capture_output=True, text=True, check=True)
    seconds, megabytes, code = done.stdout.split()
    if int(code) not in exits:
        raise SystemExit(f"{command} exited {code}:\n{done.stderr[-2000:]}")
    return Cost(float(seconds), float(megabytes))


def median(costs):
    return sorted(costs)[len(costs) // 2]


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def megabytes(path):
    return sum(file.stat().st_size for file in ([path] if path.is_file() else path.rglob("*")) if file.is_file()) / 1e6


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def main(sections):
    """Run the sections named on the command line, or all, each in a folder of its own."""
    if not sections.keys() >= set(sys.argv[1:]):
        raise SystemExit(f"Name any of these sections, or none for all: {' '.join(sections)}")
    for name in sys.argv[1:] or sections:
        with tempfile.TemporaryDirectory() as folder:
            sections[name](Path(folder))
