"""Each command and its function, on 100 and 1,000 builds of 16 streams: `python -m tests.benchmarks.features`."""

import json
import random
import shutil
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from itertools import product

import testledger
from tests.benchmarks.measure import TESTLEDGER, main, megabytes, once, row, table, timed

STREAMS = list(product(("unit", "api"), (f"platform-{number}" for number in range(8))))
MODULES, TESTS_PER_MODULE = 10, 20
NOW = datetime.now(UTC)
SETTINGS = "".join(f'[[modules]]\nmatch = "*.area{n}.*"\nowner = "team-{n % 3}"\n' for n in range(MODULES))
A_TEST = "test_unit_3_0"

# The command's arguments, and the same work through the API.
FEATURES = [
    ("build", testledger.build),
    ("check --run latest", lambda: testledger.check(run="latest")),
    ("report --run latest", lambda: testledger.report(run="latest")),
    ("report --run latest --format md", lambda: testledger.report(run="latest", format="md")),
    ("compare v1.0 v1.1", lambda: testledger.compare("v1.0", "v1.1")),
    ("digest --since 30d", lambda: testledger.digest("30d")),
    ("bugs", testledger.bugs),
    ("flaky", testledger.flaky),
    (f"history {A_TEST}", lambda: testledger.test_history(A_TEST)),
    ("runs", testledger.runs),
    ("verify", testledger.verify),
    ("prune --keep 50 --dry-run", lambda: testledger.prune(keep=50, dry_run=True)),
]


def results(build, kind, rng):
    """Every twentieth build breaks five tests of a module for three builds. One test in each module is flaky."""
    for module, number in product(range(MODULES), range(TESTS_PER_MODULE)):
        test = {"suite": f"tests.area{module}.test_it", "name": f"test_{kind}_{module}_{number}", "status": "passed"}
        if build % 20 > 16 and module == build // 20 % MODULES and number < 5:
            test |= {"status": "failed", "message": f"KeyError: 'field_{'abcdefg'[build // 20 % 7]}'"}
        elif number == TESTS_PER_MODULE - 1 and rng.random() < 0.01:
            test |= {"status": "failed", "message": "assert 0 == 1"}
        yield test | {"duration": round(0.01 * (1 + number) * rng.uniform(0.9, 1.1), 3)}


def write_builds(folder, builds, last):
    """Four a day. Every fortieth is a release."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for build, (kind, environment) in product(builds, STREAMS):
        run = {
            "format": "testledger-run",
            "version": 1,
            "started": (NOW - timedelta(hours=6 * (last + 2 - build))).isoformat(),
            "commit": sha1(str(build).encode()).hexdigest(),
            "build": str(build),
            "kind": kind,
            "environment": environment,
            "tests": list(results(build, kind, random.Random(f"{build} {kind} {environment}"))),
        } | ({"tag": f"v1.{build // 40}"} if build % 40 == 39 else {"branch": "main"})
        (folder / f"{build}-{kind}-{environment}.json").write_text(json.dumps(run))


def measure(folder, builds):
    def command(arguments):
        return once(TESTLEDGER, *arguments.split(), cwd=folder, exits=(0, 1))

    for start in range(0, builds, 100):
        write_builds(folder / "runs", range(start, start + 100), builds)
        command("add --each runs")
    (folder / "testledger.toml").write_text(SETTINGS)
    shutil.rmtree(folder / "test-archive/.cache", ignore_errors=True)
    costs = {"`build`, with no site and no cache": command("build")}
    write_builds(folder / "runs", [builds], builds)
    costs["`build` of one more build"] = command("build --each runs")
    for arguments, function in FEATURES:
        cost = command(arguments)
        with chdir(folder):
            costs[f"`{arguments}`"] = f"{cost}; API {timed(function):.2f} s"
    costs["Site; archive"] = "; ".join(f"{megabytes(folder / name):.0f} MB" for name in ("test-site", "test-archive"))
    return costs


def features(root):
    short, long = (measure(root / str(builds), builds) for builds in (100, 1000))
    table("Work", "100 builds", "1,000 builds")
    for work, cost in short.items():
        row(work, cost, long[work])


if __name__ == "__main__":
    main({"features": features})
