import json
from pathlib import Path

import testledger
from tests.builders import broken_links, contents, failed, parse, passed, text_of, write_job

STEADY = [passed(f"steady_{number}") for number in range(10)]
SITE = Path("test-site")


def build(**settings):
    """The pages of the builds, newest first."""
    testledger.build("runs", grouping="each", settings=testledger.load_settings(**settings))
    return [SITE / each["page"] for each in json.loads((SITE / "data/builds.json").read_text())]


def table(page):
    rows = parse(page).xpath("//div[contains(@class, 'matrix')]//tbody/tr")
    return {row.findtext("th/a"): [cell.text_content() for cell in row.findall("td")] for row in rows}


def test_the_table_says_where_each_test_fails(here):
    write_job(here, 1, [failed("all"), failed("one"), failed("rest"), *STEADY], "arm")
    write_job(here, 1, [failed("all"), passed("one"), failed("rest"), *STEADY], "mac")
    write_job(here, 1, [failed("all"), passed("one"), passed("rest", status="skipped"), *STEADY], "x86")
    [page] = build()
    assert table(page) == {
        "all": ["everywhere", "Failed", "Failed", "Failed"],
        "one": ["only on arm", "Failed", "Passed", "Passed"],
        "rest": ["everywhere", "Failed", "Failed", "Skipped"],
    }


def test_a_test_that_already_failed_elsewhere_is_not_said_to_fail_only_in_its_new_place(here):
    for number, on_arm in ((1, passed), (2, failed)):
        for environment, result in (("arm", on_arm), ("mac", passed), ("x86", failed)):
            write_job(here, number, [result("a"), *STEADY], environment)
    latest, _ = build()
    assert "1 newly failing tests.cart.test_totals::a on arm" in text_of(latest)
    assert table(latest)["a"][0] == "only on arm and x86"


def test_an_unlabelled_matrix_is_told_about_environments(here):
    for name, result in (("first", failed), ("second", passed)):
        write_job(here, 1, [result("a"), *STEADY], id=name, job="test", attempt=1)
    [page] = build()
    assert "--environment" in text_of(page)
    assert list(table(page)) == ["a"]


def test_a_moved_test_still_leads_to_its_old_evidence(here):
    for number, suite in ((1, "tests.test_tax"), (2, "tests.billing.test_tax")):
        write_job(here, number, [failed("vat", suite=suite), passed("rate", suite=suite), *STEADY])
    latest, first = build()
    assert "1 still failing" in text_of(latest)
    assert [link for link in broken_links(SITE) if link.startswith((first.name, latest.name))] == []


def test_a_page_is_bounded_and_says_what_is_missing(here):
    for environment in ("arm", "x86"):
        write_job(here, 1, [failed(f"test_{number}") for number in range(2000)], environment)
    [page] = build()
    assert len(table(page)) == 500
    assert "1,500 more tests" in text_of(page)


def test_a_later_job_rewrites_only_its_own_build(here):
    for number in (1, 2, 3):
        write_job(here, number, [failed("a"), *STEADY], "arm")
    pages, before = build(), contents(SITE / "builds")
    write_job(here, 3, STEADY, "x86")
    build()
    assert [name for name, page in contents(SITE / "builds").items() if page != before[name]] == [pages[0].name]


def test_a_release_follows_the_version_before_it(here):
    releases = {"v1.9": failed, "v1.10": passed, "v1.9.1": failed, "v1.11": failed}
    for number, (tag, result) in enumerate(releases.items(), 1):
        write_job(here, number, [result("a"), *STEADY], tag=tag)
    assert "1 newly failing" in text_of(build()[0])
    listed = text_of(SITE / "releases.html")
    for said in ("Since v1.10: 1 newly failing", "Since v1.9: 1 still failing", "Since v1.9: 1 fixed"):
        assert said in listed
    assert broken_links(SITE) == []


def test_the_timeline_shows_known_issues(here):
    (here / "testledger.toml").write_text('[[known_issues]]\nmatch = "price"\nnote = "Waits for the new tax tables"\n')
    write_job(here, 1, [failed("a"), *STEADY])
    build()
    assert "Known issue" in text_of(SITE / "verdicts.html")
    assert "Waits for the new tax tables" in text_of(SITE / "verdicts.html")


def test_a_builds_reason_does_not_pass_one_jobs_count_off_as_the_whole(here):
    write_job(here, 1, [failed("a"), passed("b"), *STEADY], "arm")
    write_job(here, 1, [passed("a"), failed("b"), *STEADY], "mac")
    write_job(here, 1, [passed("a"), passed("b"), *STEADY], "x86")
    assert "2 of 3 runs did not pass. In " in text_of(build()[0])


def test_tests_that_join_an_old_cause_are_not_said_to_have_failed_as_long(here):
    for number, results in enumerate([(passed, passed), (failed, passed), (failed, failed)], 1):
        write_job(here, number, [results[0]("a"), results[1]("b"), *STEADY])
    assert "2 tests failed with one cause, some since #2" in text_of(build()[0])


def test_the_menu_of_other_branches_has_no_releases(here):
    write_job(here, 1, STEADY)
    write_job(here, 2, STEADY, branch="gifts")
    write_job(here, 3, STEADY, tag="v1.0")
    build()
    assert "Other branches 1 " in text_of(SITE / "index.html")
