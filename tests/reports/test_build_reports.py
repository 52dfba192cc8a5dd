"""One file for all the runs of a build."""

import json
from base64 import b64encode
from email import message_from_bytes, policy
from io import BytesIO
from random import Random

import lxml.etree
import pytest

import testledger
from testledger.api.report import build_summary
from testledger.api.stored import StoredRuns
from testledger.progress import SILENT
from tests.builders import MARKUP, add_runs, failed, parse, passed, text_of, write_job
from tests.samples.screenshot import error_page

STEADY = [passed(f"steady_{number}") for number in range(10)]
OLD = failed("old", "KeyError: 'price'", suite="tests.tax.test_vat")
FRESH = failed("fresh", "ZeroDivisionError: division by zero", trace='File "shop/cart.py", line 3, in total')


@pytest.fixture
def story(here):
    """In build 3, one bug is old, one is new on arm, and the x86 job passes a test only when run again."""
    (here / "CODEOWNERS").write_text("/tests/cart/ @shop/cart\n")
    repository = {"repository_url": "https://github.example/shop/shop"}
    for build in (1, 2):
        for environment in ("arm", "x86"):
            write_job(here, build, [OLD, passed("fresh"), passed("moody"), *STEADY], environment, **repository)
    write_job(here, 3, [OLD, FRESH, passed("moody"), *STEADY], "arm", **repository)
    for attempt, result in ((1, failed("moody", "late")), (2, passed("moody"))):
        write_job(here, 3, [OLD, passed("fresh"), result, *STEADY], "x86", attempt=attempt, **repository)
    add_runs()


def report(format, run="latest", **options):
    testledger.report(run=run, format=format, output=(document := BytesIO()), **options)
    return document.getvalue()


def test_the_summary_parts_new_from_old_and_flaky(story):
    _, new, old, flaky = report("md").decode().split("\n### ")
    assert new.startswith("New failures")
    for fact in ("::fresh", "only on arm", f"/compare/{2:a<40}...{3:a<40}", "shop/cart"):
        assert fact in new
    assert old.startswith("Already failing")
    assert "everywhere" in old
    assert "::old" in old
    assert flaky.startswith("Flaky")
    assert "::moody` · only on x86" in flaky


def test_a_pull_request_is_held_against_its_target(story, here):
    for environment in ("arm", "x86"):
        tests = [OLD, passed("fresh"), failed("moody", "TypeError: no"), *STEADY]
        write_job(here, 4, tests, environment, branch="topic", pull_request="7")
    add_runs()
    _, new, old, *_ = report("md").decode().split("\n### ")
    assert new.startswith("New failures (1 bug)")
    assert "everywhere" in new
    assert old.startswith("Already failing on main")


def test_another_cause_in_a_pull_request_stays_new_at_its_second_push(story, here):
    for build in (4, 5):
        tests = [OLD | {"message": "TypeError: no"}, passed("fresh"), passed("moody"), *STEADY]
        for environment in ("arm", "x86"):
            write_job(here, build, tests, environment, branch="topic", pull_request="7")
    add_runs()
    summary = report("md").decode()
    assert "### New failures (1 bug)" in summary
    assert "Already failing" not in summary


def test_the_summary_fits_any_limit_and_says_what_it_cut(here):
    for environment in ("arm", "x86"):
        tests = [failed(f"t{n}", f"{chr(65 + n % 26)}{chr(97 + n // 26)}Error: {'no ' * 200}") for n in range(300)]
        write_job(here, 1, tests, environment)
    add_runs()
    stored = StoredRuns(settings := testledger.load_settings(), SILENT)
    build = stored.history.builds[-1]
    bugs = len(build.runs[0].bugs)
    for limit in (60_000, 8000, 2500, 1000):
        summary = build_summary(build, stored, settings, limit)
        assert 0 < len(summary.encode()) <= limit
        assert "300 failed" in summary
        assert summary.count("\n#### ") == bugs or "did not fit here" in summary
    assert build_summary(build, stored, settings, 100) == ""


def test_the_page_stands_alone_and_its_table_leads_to_the_evidence(story, here):
    [written] = testledger.report(run="3")
    assert (written.path.name, written.build.label, written.run.info.environment) == ("test-report.html", "#3", "arm")
    page = parse(written.path)
    assert not page.xpath("//script | //link")
    assert len(ids := page.xpath("//@id")) == len(set(ids))
    [link] = page.xpath("//table//a[text()='fresh']/@href")
    assert "shop/cart.py" in page.get_element_by_id(link[1:]).text_content()
    assert "replaced" in text_of(written.path)


def test_the_page_keeps_every_message_before_any_screenshot(here):
    def screenshot(number):
        data = b64encode(error_page() + Random(number).randbytes(55_000)).decode()
        return [{"name": "page.png", "media_type": "image/png", "data": data}]

    write_job(here, 1, [failed(f"t{n}", f"missing button {n}", attachments=screenshot(n)) for n in range(8)], "arm")
    write_job(here, 1, STEADY, "x86")
    add_runs(attachments={"images": True})
    page = report("html", settings=testledger.load_settings(max_size=0.3)).decode()
    assert len(page) <= 300_000
    assert 0 < (kept := page.count("data:image/png")) < 8
    assert all(f"missing button {number}" in page for number in range(8))
    assert f"long logs of {8 - kept} failures" in text_of(page)


def test_a_crashed_job_is_never_green_and_text_stays_text(here):
    write_job(here, 1, [failed(MARKUP, MARKUP, trace=MARKUP)], MARKUP, id="first")
    write_job(here, 1, STEADY, "x86", crashed=f"Killed {MARKUP}")
    add_runs()
    mail = message_from_bytes(report("eml"), policy=policy.default)
    assert mail["Subject"].startswith("[Crashed]")
    for page in (report("html").decode(), mail.get_body().get_content(), next(mail.iter_attachments()).get_content()):
        assert not parse(page).xpath("//script | //img")
        assert "Killed" in text_of(page)
    assert json.loads(report("json"))["verdict"] == "crashed"
    assert lxml.etree.fromstring(report("junit")).get("errors") == "1"


def test_formats_for_other_tools_hold_every_result_of_the_build(story, here):
    ctrf = json.loads(report("ctrf"))["results"]
    failing = sorted(test["name"] for test in ctrf["tests"] if test["status"] == "failed")
    assert (ctrf["summary"]["tests"], failing) == (26, ["fresh [arm]", "old [arm]", "old [x86]"])
    (here / "build.json").write_bytes(report("json"))
    [(read_back, _)] = testledger.check("build.json").runs
    assert (read_back.totals.total, read_back.totals.failed) == (26, 3)


def test_a_folder_gets_a_file_for_each_run_and_labels_narrow_the_build(story):
    assert len({each.path for each in testledger.report(run="3", output="reports/")}) == 2
    assert "::fresh" not in report("md", labels=testledger.Labels(environment="x86")).decode()
