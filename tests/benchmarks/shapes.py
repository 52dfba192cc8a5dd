"""Unusual inputs and every other command, at one size and ten times that.

`python -m tests.benchmarks.shapes [inputs] [histories] [readers] [commands] [api] [pages] [memory] [workers]`
"""

import json
import shutil
from functools import partial
from tempfile import TemporaryDirectory

import testledger
from tests.benchmarks import formats, workloads
from tests.benchmarks.measure import TESTLEDGER, main, median, megabytes, once, row, table, timed
from tests.browser.chromium import launched

HEADINGS = ("A tenth", "Full size", "Growth")


def growth(name, small, large):
    row(name, small, large, f"{large.seconds / small.seconds:.1f}x")


def _build(folder, make, size):
    work = folder / "work"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    make(work / "in", size)
    return once(TESTLEDGER, "build", "in", cwd=work)


def _builds(folder, shapes):
    table("`build` of", *HEADINGS)
    for name, (size, make) in shapes.items():
        growth(name, _build(folder, make, size // 10), _build(folder, make, size))


def inputs(folder):
    all_failing = partial(workloads.junit, failing=1, own_causes=True)
    shapes = {
        "100,000 tests, each failing with its own cause": (100_000, all_failing),
        "5,000 small files": (5000, workloads.small_files),
        "A 500 MB log": (500, workloads.long_log),
        "2,000 flows with 20 KB bodies": (2000, workloads.flows),
    }
    _builds(folder, shapes)


def histories(folder):
    runs = workloads.run_folders
    shapes = {
        "5,000 runs of 10 tests": (5000, lambda to, size: runs(to, range(size), 10)),
        "200 branches, 400 runs of 500 tests": (200, lambda to, size: runs(to, range(2 * size), 500, branches=size)),
        "300 runs of 2,000 tests with ever new names": (
            300,
            lambda to, size: runs(to, range(size), 2000, renamed=True),
        ),
    }
    _builds(folder, shapes)


def memory(folder):
    table("Peak memory", "`report`", "`add`", "`build`")
    shapes = {
        "840,000 tests": partial(workloads.junit, tests=840_000),
        "590,000 tests, 9% failing": partial(workloads.junit, tests=590_000, failing=0.008, outage=0.083),
        "117,000 tests, each with a log": partial(workloads.junit, tests=117_000, logging=1),
        "300 tests, each with a log of 1 MB": partial(workloads.long_logs, tests=300),
    }
    for name, make in shapes.items():
        results, costs = make(folder / "junit.xml"), []
        for command in ("report", "add", "build"):
            with TemporaryDirectory() as work:
                costs.append(once(TESTLEDGER, command, results, cwd=work))
        row(f"{megabytes(results):.0f} MB: {name}", *costs)


def workers(folder):
    table("`build` of 100 stored runs of 10,000 tests", "All processes")
    workloads.run_folders(folder / "runs", range(100), 10_000)
    once(TESTLEDGER, "add", "runs", cwd=folder)
    for processes in (1, 4):
        for made in ("test-site", "test-archive/.cache"):
            shutil.rmtree(folder / made, ignore_errors=True)
        (folder / "testledger.toml").write_text(f"processes = {processes}")
        row(f"`processes = {processes}`", once(TESTLEDGER, "build", cwd=folder))


def readers(folder):
    table("`report --format json` of 50,000 tests in", *HEADINGS)
    for format in [*formats.WRITERS, "allure"]:
        costs = []
        for tests in (5000, 50_000):
            formats.write(format, results := folder / format / str(tests), tests)
            costs.append(once(TESTLEDGER, "report", results, "-o", "out.json", cwd=folder))
            read = json.loads((folder / "out.json").read_bytes())
            assert (read["formats"], read["totals"]["total"]) == ([format], tests), (read["formats"], read["totals"])
        growth(format, *costs)


def commands(folder):
    of_a_file = [f"report junit.xml --format {format} -o out" for format in ("md", "eml", "json", "ctrf", "junit")]
    of_an_archive = ["runs", "report --run latest", "digest --since 2026-01-01", "check --run latest", "verify"]
    of_an_archive += ["sync copy", "remask", "prune --keep 5 --logs-only", "prune --keep 5"]
    costs = {command: [] for command in [*of_a_file, "check junit.xml", *of_an_archive]}
    for tenths in (1, 10):
        work = folder / str(tenths)
        workloads.junit(work / "junit.xml", 10_000 * tenths)
        workloads.run_folders(work / "runs", range(30 * tenths), 2000)
        once(TESTLEDGER, "add", "runs", cwd=work)
        for command, measured in costs.items():
            measured.append(once(TESTLEDGER, *command.split(), cwd=work, exits=(0, 1)))
    table("Of 100,000 tests, or 300 runs of 2,000", *HEADINGS)
    for command, (small, large) in costs.items():
        growth(f"`{command.removesuffix(' -o out')}`", small, large)


def api(folder):
    table("In a running program", "200 tests", "10,000 tests", "100,000 tests")
    files = [workloads.junit(folder / f"{tests}.xml", tests) for tests in (200, 10_000, 100_000)]
    settings = testledger.Settings(max_size=0)
    work = partial(testledger.report, output=folder / "out.html", settings=settings)
    row("`testledger.report`", *(f"{median([timed(partial(work, file)) for _ in range(3)]):.3f} s" for file in files))


def pages(folder):
    table("Run page of 100,000 tests", "Until a test opens on a click")
    with launched() as browser:
        for name, failing in (("1% failing", 0.01), ("All failing, each with its own cause", 1)):
            work = folder / str(failing)
            workloads.junit(work / "junit.xml", 100_000, failing=failing, own_causes=failing == 1)
            once(TESTLEDGER, "build", "junit.xml", cwd=work)
            run_page = min((work / "test-site/runs").iterdir(), key=lambda path: len(path.name))
            standalone = next((work / "test-site/reports").iterdir())
            for kind, path in (("on the site", run_page), ("standalone", standalone)):
                row(f"{name}, {kind}", f"{timed(partial(_open_a_test, browser.new_page(), path)):.2f} s")


def _open_a_test(page, path):
    page.goto(path.as_uri())
    page.locator("details.test > summary").first.click()
    page.evaluate("new Promise(requestAnimationFrame)")


if __name__ == "__main__":
    main({section.__name__: section for section in (inputs, histories, readers, commands, api, pages, memory, workers)})
