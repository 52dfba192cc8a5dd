import email
import email.policy
from datetime import UTC, datetime
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import testledger
from testledger import Settings
from tests.builders import MARKUP, failed, hostile_run, parse, passed, text_of, write_run

CHRISTMAS_EVE = datetime(2026, 12, 24, tzinfo=UTC)
TRICKS = "@team #12 | `x` **bold** [a](https://outside.example) https://outside.example\n```\n# Heading\n::error::boo"


def rendered(path):
    """As a host that allows HTML in Markdown would show it."""
    return parse(f"<body>{MarkdownIt('commonmark').enable('table').render(path.read_text('utf-8'))}</body>")


def read_mail(path):
    return email.message_from_bytes(path.read_bytes(), policy=email.policy.default)


def many_failures(folder):
    names = ["".join("bcdfghjklm"[int(digit)] for digit in f"{n:04}") for n in range(1500)]
    return write_run(folder, 1, [failed(name * 20, f"no {name} " * 50, trace=f"{name} " * 900) for name in names])


def test_results_stay_text_in_markdown(here):
    hostile_run(here)
    write_run(here, 2, [failed(TRICKS, TRICKS, trace=TRICKS * 2, module=TRICKS), passed("b")], build=TRICKS)
    for report in testledger.report("runs", grouping="each", format="md"):
        page = rendered(report.path)
        assert not page.xpath("//img | //script | //a | //h1 | //strong[text()='bold']")
        assert "@team" not in "".join(page.xpath("//text()[not(ancestor::code)]"))
        assert "\n::" not in report.path.read_text("utf-8")
        assert {len(row) for row in page.xpath("//tr")} == {4}


def test_markdown_fits_a_pull_request_comment_and_says_what_it_left_out(here):
    (report,) = testledger.report(many_failures(here), format="md")
    markdown = report.path.read_text("utf-8")
    assert 10_000 < len(markdown.encode()) < 65_536
    assert "1,500 failed" in markdown
    assert "did not fit here" in markdown


def test_a_draft_has_a_subject_both_bodies_and_the_report(here):
    (report,) = testledger.report(write_run(here, 1, [failed("pay"), passed("b")], build="41"), format="eml")
    mail = read_mail(report.path)
    assert mail["Subject"] == "[Feature bug] Test results: 1 of 2 tests failed (#41)"
    assert (mail["X-Unsent"], mail["From"], mail["Date"], mail["Message-ID"]) == ("1", None, None, None)
    assert "KeyError: 'price'" in mail.get_body(("plain",)).get_content()
    body = mail.get_body(("html",)).get_content()
    assert "KeyError: 'price'" in text_of(body)
    assert not parse(body).xpath("//style | //svg | //details | //div | //img | //script | //@class")
    (attached,) = mail.iter_attachments()
    assert attached.get_filename() == "test-report-day-1.html"
    assert "All tests" in text_of(attached.get_content())
    assert b"\n" not in report.path.read_bytes().replace(b"\r\n", b"")


def test_a_crashed_run_does_not_read_as_passed_in_the_subject(here):
    (report,) = testledger.report(write_run(here, 1, [passed("a"), passed("b")], crashed="Killed"), format="eml")
    assert read_mail(report.path)["Subject"].startswith("[Crashed] Test results: stopped after 2 tests (")


def test_markdown_gives_pending_instructions_whole_and_counts_those_it_leaves_out(here):
    instructions = "Open the mailbox. " * 30 + "\n```\nLast, check the VAT number."
    tests = [passed(f"manual_{n}", status="unverifiable", message=instructions) for n in range(60)]
    (report,) = testledger.report(write_run(here, 1, tests), format="md")
    page = rendered(report.path)
    assert page.xpath("//li/pre/code/text()") == [f"{instructions}\n"] * 50
    assert "and 10 more" in page.text_content()


@pytest.mark.parametrize("format", ["md", "eml"])
def test_long_names_that_differ_at_the_end_stay_apart(here, format):
    tests = [failed("test_converts_" * 30 + currency) for currency in ("[EUR]", "[USD]")]
    (report,) = testledger.report(write_run(here, 1, tests), format=format)
    text = report.path.read_text("utf-8") if format == "md" else read_mail(report.path).get_body().get_content()
    assert "_[EUR]" in text and "_[USD]" in text


def test_a_body_stays_under_gmails_clipping_size(here):
    (report,) = testledger.report(many_failures(here), format="eml", settings=Settings(max_size=0.5))
    assert len(read_mail(report.path).get_body(("html",)).get_payload()) < 80_000


@pytest.mark.parametrize("branch", ["x\r\nBcc: other@outside.example", "=?utf-8?q?x=0D=0ABcc:_other@outside.example?="])
def test_results_cannot_add_a_mail_header(here, branch):
    (report,) = testledger.report(write_run(here, 1, [failed(MARKUP, MARKUP)], branch=branch), format="eml")
    mail = read_mail(report.path)
    assert set(mail.keys()) == {"Subject", "X-Unsent", "MIME-Version", "Content-Type"}
    assert "\n" not in mail["Subject"]
    assert not parse(mail.get_body(("html",)).get_content()).xpath("//img | //script")


@pytest.mark.parametrize("format", ["html", "md", "eml"])
def test_a_digest_gives_the_headline_and_open_bugs(here, sample, format):
    settings = Settings(archive=sample / "test-archive", site_url="https://tests.example/shop")
    digest = testledger.digest("8d", format=format, now=CHRISTMAS_EVE, settings=settings)
    assert digest.path == Path(f"test-digest.{format}")
    content = read_mail(digest.path).get_body().get_content() if format == "eml" else digest.path.read_text("utf-8")
    for expected in ("worse since 18 Dec", "8 tests in checkout", "https://tests.example/shop/bugs/"):
        assert expected in content
    assert "<script" not in content


@pytest.mark.parametrize("format", ["html", "md"])
def test_a_digest_of_a_period_without_runs_says_so(cli, sample, format):
    done = cli("digest", "--archive", sample / "test-archive", "--since", "1h", "--format", format, "-o", "-")
    assert "No runs in this period" in done.stdout
