import pytest

from tests.intake.making import NOON, names, one, runs, suite, write

NOON_MS = 1772452800000


def jest(*titles, start=NOON_MS):
    results = [
        {
            "ancestorTitles": ["Cart"],
            "title": title.rstrip("!"),
            "status": "failed" if title.endswith("!") else "passed",
            "duration": 250,
        }
        for title in titles
    ]
    file = {"name": "cart.test.js", "status": "passed", "assertionResults": results}
    return {"numTotalTests": len(titles), "numFailedTests": 0, "startTime": start, "testResults": [file]}


def jest_junit(*titles, classname="Cart", at=NOON, **options):
    return suite(*(f"Cart {title}" for title in titles), classname=classname, at=at, **options)


@pytest.mark.parametrize("local_time", [NOON, "2026-03-02T17:30:01"])
def test_two_formats_of_one_run_count_once(local_time):
    write("r.json", jest("adds", "removes!"))
    write("r.xml", jest_junit("adds", "removes!", at=local_time))
    run = one(".")
    assert (names(run), run.formats) == (["adds", "removes"], ("jest",))
    assert "r.xml" in run.notices[0]
    assert len(runs(".", grouping="each")) == 1


def test_what_only_the_poorer_format_has_is_kept():
    write("r.json", jest("adds", "removes"))
    write("r.xml", jest_junit("adds", "removes", "after all!"))
    assert names(one(".")) == ["Cart after all", "adds", "removes"]
    write("r.xml", jest_junit("adds", "removes")[:-5])
    run = one(".")
    assert names(run) == ["adds", "removes"]
    assert "r.xml is cut off" in run.crashed


@pytest.mark.parametrize(
    "other",
    [
        jest_junit("adds", "removes!"),
        jest_junit("adds", "removes", time=3),
        jest_junit("adds", "removes", at="2026-03-02T12:07:00"),
        jest_junit("adds", "removes", classname="Wishlist"),
        jest_junit("pays", "ships"),
    ],
    ids=["a failure", "other durations", "another time", "another suite", "other tests"],
)
def test_a_different_shard_in_another_format_is_kept(other):
    write("r.json", jest("adds", "removes"))
    write("r.xml", other)
    assert len(one(".").tests) == 4


def test_one_richer_report_answers_for_one_shard_only():
    write("a-mac/r.xml", jest_junit("adds", at="2026-03-02T12:00:02"))
    write("linux/r.json", jest("adds"))
    write("linux/r.xml", jest_junit("adds"))
    run = one(".")
    assert len(run.tests) == 2
    assert "linux/r.xml" in run.notices[0]


def test_testng_beside_all_its_junit_copies():
    methods = "".join(
        f'<test-method name="rows" status="{status}" duration-ms="240"><params><param index="0"><value>{row}</value>'
        "</param></params></test-method>"
        for row, status in ((1, "PASS"), (2, "FAIL"))
    )
    write(
        "surefire/testng-results.xml",
        f'<testng-results><suite name="s"><test name="t"><class name="shop.CartTest">{methods}</class></test></suite>'
        "</testng-results>",
    )
    write("surefire/TEST-TestSuite.xml", suite("rows[1](1)", "rows[2](2)!"))
    write("surefire/junitreports/TEST-shop.CartTest.xml", suite("rows", "rows!", time=0.24))
    run = one(".")
    assert (run.formats, [test.status for test in run.tests]) == (("testng",), ["passed", "failed"])


def test_newman_junit_lists_assertions_of_the_same_requests():
    item = {"id": "i", "name": "Log in"}
    error = {"name": "AssertionError", "message": "wrong"}
    execution = {
        "cursor": {"ref": "r", "iteration": 0},
        "item": item,
        "assertions": [{"assertion": "is 200", "error": error}, {"assertion": "is JSON"}],
    }
    report = {
        "stats": {"assertions": {"total": 2}},
        "timings": {"started": NOON_MS},
        "executions": [execution],
        "failures": [],
    }
    write("n.json", {"collection": {"info": {"name": "Shop"}, "item": [item]}, "run": report})
    write("n.xml", suite("is 200!", "is JSON", classname="LogIn", at=NOON))
    assert names(one(".")) == ["Log in"]
    write("n.xml", suite("is 200!", "is JSON!", classname="LogIn", at=NOON))
    assert len(one(".").tests) == 3


@pytest.mark.parametrize(("aggregate", "classes"), [("TESTS-TestSuites.xml", "A"), ("merged.xml", "AB")])
def test_an_aggregate_beside_its_parts(aggregate, classes):
    parts = {name: suite("x", "y!", classname=name) for name in classes}
    for name, part in parts.items():
        write(f"TEST-{name}.xml", part)
    write(aggregate, f"<testsuites>{''.join(parts.values())}</testsuites>")
    assert len(one(".").tests) == 2 * len(classes)
    write("TEST-A.xml", suite("x!", "y!", classname="A"))
    assert len(one(".").tests) == 2 * len(classes) + 2


def test_equal_files_are_copies_only_if_they_state_a_start():
    for folder, at in (("dated", NOON), ("undated", None)):
        write(f"{folder}/1.xml", suite("a", at=at))
        write(f"{folder}/2.xml", suite("a", at=at))
    assert (names(one("dated")), names(one("undated"))) == (["a"], ["a", "a"])


def test_another_execution_of_some_suites_is_no_part_of_an_aggregate():
    write("all.xml", f"<testsuites>{suite('x', classname='A', at=NOON)}{suite('x', classname='B')}</testsuites>")
    write("again.xml", suite("x", classname="A", at="2026-03-02T12:20:00"))
    assert len(one(".").tests) == 3
