"""Terminal text, differences, links and numbers as pages show them."""

import re

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from testledger import Settings
from testledger.model import RunInfo
from testledger.model.text import for_log, plain
from testledger.model.wording import duration, percent
from testledger.render import markdown_text
from testledger.views.ansi import LinkSpan, coloured
from testledger.views.links import slug
from testledger.views.repository import Repository
from testledger.views.values import diff, diff_in_message

TERMINAL_TEXT = st.lists(st.sampled_from(["\x1b[31m", "\x1b[0m", "\x1b[38;5;196m", "\x1b[2K", "<b>", "&", "a", "é"]))


def sides(lines):
    return [(line.side, line.before + line.changed + line.after) for line in lines]


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("\x1b[1;31mno\x1b[0m <b>", '<span class="ansi-red ansi-bold">no</span> &lt;b&gt;'),
        ("\x1b[38;2;10;200;30mok\x1b[39m.", '<span class="ansi-green">ok</span>.'),
        ("\x1b[48;5;31mback\x1b[2K\x1b]8;;https://outside.example\x07", "back"),
    ],
)
def test_colour_codes_become_colour(text, html):
    assert coloured(text) == html


@given(TERMINAL_TEXT.map("".join), st.integers(0, 9), st.integers(1, 9))
def test_colour_and_links_never_change_the_text(text, start, length):
    page = lxml.html.fromstring(
        f"<pre>{coloured(text, [LinkSpan(start, start + length, 'https://git.example')])}</pre>"
    )
    assert page.text_content() == plain(text)
    assert "".join(page.xpath("//a//text()")) == plain(text)[start : start + length]


def test_a_difference_marks_what_changed_and_folds_the_rest():
    before = {f"key{n}": n for n in range(30)}
    lines = diff(before, before | {"key20": 25})
    assert [(line.side, line.changed) for line in lines if line.changed] == [("expected", "0"), ("actual", "5")]
    assert [line.side for line in lines].count("gap") == 2


def test_values_that_differ_only_in_type_are_told_apart():
    assert sides(diff(5, "5")) == [("expected", "5"), ("actual", '"5"')]


@pytest.mark.parametrize("message", ["expected: <3> but was: <4>", "toBe\n\nExpected: \x1b[32m3\x1b[39m\nReceived: 4"])
def test_a_comparison_inside_a_message_becomes_a_difference(message):
    assert sides(diff_in_message(message)) == [("expected", "3"), ("actual", "4")]


@pytest.mark.parametrize(
    ("repository", "line", "compare"),
    [
        ("https://github.example/a/b.git", "/blob/c2/src/x.py#L7", "/compare/c1...c2"),
        ("https://gitlab.example/a/b", "/-/blob/c2/src/x.py#L7", "/-/compare/c1...c2"),
        ("https://bitbucket.org/a/b", "/src/c2/src/x.py#lines-7", "/branches/compare/c2%0Dc1"),
        (
            "https://dev.example/o/p/_git/b",
            "?path=/src/x.py&version=GCc2&line=7",
            "baseVersion=GCc1&targetVersion=GCc2",
        ),
    ],
)
def test_each_git_host_gets_its_own_links(repository, line, compare):
    links = Repository.of(RunInfo(repository_url=repository), Settings())
    for file in ("src/x.py", "/home/runner/work/b/b/src/x.py", "D:\\a\\1\\s\\src\\x.py"):
        assert links.line("c2", file, 7) == repository.removesuffix(".git") + line
    assert links.compare("c1", "c2").endswith(compare)
    assert links.line("c2", "/usr/lib/x.py", 7) == links.line("c2", "../x.py", 7) == ""


@given(st.lists(st.one_of(st.text(max_size=80), st.sampled_from(["con", "NUL", "a", "A", "../a"])), unique=True))
def test_page_names_are_safe_everywhere_and_distinct(names):
    slugs = [slug(name) for name in names]
    assert len(set(slugs)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,60}", name) and name not in ("con", "nul") for name in slugs)


def test_a_pass_rate_is_never_rounded_up():
    assert [percent(rate) for rate in (99_999 / 100_000, 1, 0.29, None)] == ["99.9%", "100%", "29%", "–"]


def test_durations_take_a_fitting_unit():
    said = [duration(seconds) for seconds in (0, 0.25, 0.9996, 59.99, 125, 7260, 400_000)]
    assert said == ["<1 ms", "250 ms", "1.0 s", "1 min", "2 min 5 s", "2 h 1 min", "5 days"]


@pytest.mark.parametrize("line", ["::error::x", "  ::stop-commands::x", "a ##vso[task.x]", "##teamcity[x]", "--- x"])
def test_no_line_can_command_a_ci_host(line):
    said = for_log(f"before\n\x1b[0m{line}")
    assert line not in said
    assert said.replace("\u2060", "") == f"before\n{line}"


@pytest.mark.parametrize("text", ["build_charge", "__init__", "_a_ b_", "12. step", "1.5 s", "a *b* ~~c~~"])
def test_markdown_shows_text_as_it_was_written(text):
    assert MarkdownIt("js-default").render(markdown_text.text(text)) == f"<p>{text}</p>\n"
