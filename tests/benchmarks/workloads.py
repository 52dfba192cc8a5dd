"""Seeded inputs. In the usual JUnit file, classes hold 25 tests; one test in 100 fails and one in ten logs."""

import json
import random
from datetime import UTC, datetime, timedelta
from functools import cache
from xml.sax.saxutils import escape, quoteattr

FIRST_RUN = datetime(2026, 1, 5, 6, tzinfo=UTC)
AREAS = "billing cart catalog checkout export identity inventory ledger mail orders pricing refunds search shipping tax"
VERBS = "accepts adds caches charges expires keeps merges parses refuses renews retries rounds sorts splits updates"
NOUNS = "address basket bundle coupon currency customer draft invoice label parcel price quota receipt stock token"
CASES = "at_midnight for_guests in_bulk on_retry twice when_empty when_expired when_locked with_accents without_stock"
ERRORS = [
    ("AssertionError", "expected {0} items in the {noun} but found {1}"),
    ("KeyError", "'{noun}'"),
    ("ValueError", "{noun} {0} is outside the allowed range"),
    ("TimeoutError", "waited {0} ms for the {noun}"),
]
LOG_LINES = [
    "INFO  shop.{area}.service loaded {noun} {0} in {1} ms",
    "DEBUG shop.http GET https://shop.example.test/api/{noun}/{0}?page={1} 200",
    "DEBUG shop.db SELECT id, total FROM {noun} WHERE customer_id = {0} LIMIT {1}",
    "INFO  shop.cache miss for key {area}:{0}, {1} entries held",
    "WARN  shop.{area}.worker queue depth {0}, pass {1} of the batch",
]


def _fill(pattern, rng):
    words = {"noun": rng.choice(NOUNS.split()), "area": rng.choice(AREAS.split())}
    return pattern.format(rng.randrange(10_000), rng.randrange(200), **words)


def log(rng, lines=28):
    return "\n".join(
        f"2026-01-05 06:{rng.randrange(60):02}:{rng.random() * 60:06.3f} {_fill(rng.choice(LOG_LINES), rng)}"
        for _ in range(lines)
    )


@cache
def _logs():
    rng = random.Random("logs")
    return [escape(log(rng)) for _ in range(2000)]


@cache
def suite(tests):
    """Each class with its tests' names and usual times; the same in every run."""
    rng = random.Random("suite")
    names = [f"test_{verb}_{noun}_{case}" for verb in VERBS.split() for noun in NOUNS.split() for case in CASES.split()]
    return [
        (
            f"tests.{rng.choice(AREAS.split())}.test_{rng.choice(NOUNS.split())}_{start // 25}",
            [(name, rng.lognormvariate(-4, 1.5)) for name in rng.sample(names, min(25, tests - start))],
        )
        for start in range(0, tests, 25)
    ]


def _failure(rng, classname, name, own_cause):
    kind, pattern = rng.choice(ERRORS)
    message = _fill(pattern, rng) + (f" in {''.join(rng.choices('bcdfghjklmnpqrstvwxz', k=9))}" if own_cause else "")
    file = classname.replace(".", "/") + ".py"
    trace = (
        f'Traceback (most recent call last):\n  File "{file}", line {rng.randrange(400)}, in {name}\n'
        f"    result = service.handle(request)\n"
        f'  File "shop/{classname.split(".")[1]}/service.py", line 88, in handle\n'
        f"    return self.apply(request.body)\n{kind}: {message}"
    )
    return f'<failure type="{kind}" message={quoteattr(f"{kind}: {message}")}>{escape(trace)}</failure>'


def _outage(rng, classname, name):
    """A service is down: each test fails through eight frames, with the log that led there."""
    area, noun = classname.split(".")[1], rng.choice(NOUNS.split())
    message = f"ConnectionError: cannot reach {noun}s.shop.test:8443 for request {rng.randbytes(8).hex()}"
    frames = [(classname.replace(".", "/"), rng.randrange(400), name)]
    frames += [(f"shop/{area}/{layer}", 20 + 7 * len(noun), f"load_{noun}") for layer in ("views", "service", "client")]
    frames += [(f".venv/lib/site-packages/httpx/{file}", 914, "send") for file in ("_api", "_client", "_pool", "_sync")]
    trace = "".join(
        f'  File "{file}.py", line {line}, in {function}\n    return self.send(request, timeout=timeout)\n'
        for file, line, function in frames
    )
    return (
        f'<failure type="ConnectionError" message="{message}">Traceback (most recent call last):\n{trace}{message}'
        f"</failure><system-err>{escape(log(rng, 8))}</system-err>"
    )


def junit(path, tests, run=0, *, failing=0.01, outage=0, logging=0.1, own_causes=False, renamed=False, classes=None):
    rng = random.Random(f"run {run}")
    stamp = (FIRST_RUN + timedelta(hours=6 * run)).strftime("%Y-%m-%dT%H:%M:%S")
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', "<testsuites>"]
    for classname, cases in classes or suite(tests):
        lines.append(f'<testsuite name="{classname}" tests="{len(cases)}" timestamp="{stamp}">')
        for name, seconds in cases:
            name += f"[{rng.randrange(10**9)}]" if renamed else ""
            inside = _failure(rng, classname, name, own_causes) if rng.random() < failing else ""
            if outage and not inside and rng.random() < outage:
                inside = _outage(rng, classname, name)
            inside += f"<system-out>{rng.choice(_logs())}</system-out>" if rng.random() < logging else ""
            start = f'<testcase classname="{classname}" name="{name}" time="{seconds * rng.uniform(0.9, 1.1):.3f}"'
            lines.append(f"{start}>{inside}</testcase>" if inside else f"{start}/>")
        lines.append("</testsuite>")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*lines, "</testsuites>"]), "utf-8")
    return path


def run_folders(folder, runs, tests, *, branches=0, **shape):
    """A folder for each run in the range. With `branches`, every second run is on one of so many."""
    made = []
    for run in runs:
        made.append(junit(folder / f"{run:05}" / "junit.xml", tests, run, **shape).parent)
        branch = f"feature/{run // 2 % branches}" if branches and run % 2 else "main"
        commit = random.Random(run).randbytes(20).hex()
        (made[-1] / "run.json").write_text(json.dumps({"branch": branch, "commit": commit, "build": str(run + 1)}))
    return made


def small_files(folder, files):
    for number, one_class in enumerate(suite(files * 25)):
        junit(folder / f"TEST-{number}.xml", 25, classes=[(one_class[0], one_class[1][:4])], failing=0)
    return folder


def long_log(path, megabytes):
    block = "\n".join(_logs()[:420])
    with path.open("w", encoding="utf-8") as file:
        file.write('<testsuite name="soak"><testcase classname="soak" name="runs_all_night"><system-out>')
        file.writelines(block for _ in range(megabytes * 10**6 // len(block)))
        file.write("</system-out></testcase></testsuite>")
    return path


def long_logs(path, tests):
    """Each log is another, and just short of the length at which it would be shortened."""
    rng = random.Random("long logs")
    with path.open("w", encoding="utf-8") as file:
        file.write('<testsuite name="soak">')
        for number in range(tests):
            output = "\n".join(rng.sample(_logs(), 500))[:990_000].rpartition("\n")[0]
            file.write(f'<testcase classname="soak" name="night_{number}"><system-out>{output}</system-out></testcase>')
        file.write("</testsuite>")
    return path


def flows(folder, total):
    """A ronsel run whose every flow answers with about 20 KB."""
    rng = random.Random("flows")
    files = [f"{rng.choice(AREAS.split())}/flow-{number}.md" for number in range(total)]
    for number, file in enumerate(files):
        items = "".join(
            f"    - id: {rng.randrange(10**6)}\n      name: {rng.choice(NOUNS.split())}\n"
            f"      price: {rng.random():.2f}\n"
            for _ in range(350)
        )
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(
            f"---\ntitle: Flow {number}\n---\n\nList the **items** of page {number}.\n\n"
            f"```step\napplication: shop\nmethod: get\nparameters:\n  path: /items/{number}\n```\n\n"
            "```step-result\nexecution:\n  status: passed\n  times:\n    duration: 0.04\n"
            f"request:\n  path: /items/{number}\nresponse:\n  status: 200\n  body:\n{items}```\n"
        )
    start = int(FIRST_RUN.timestamp() * 1000)
    listed = [{"file": file, "title": f"Flow {n}", "status": "passed"} for n, file in enumerate(files)]
    run = {"id": "flows", "status": "passed", "times": {"start": start, "end": start + 9000}, "flows": listed}
    (folder / "run.json").write_text(json.dumps(run))
    return folder
