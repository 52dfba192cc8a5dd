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


def changes(expected, actual):
    return [(side, text.strip()) for side, text in sides(diff(expected, actual)) if side != "same"]


@pytest.mark.parametrize(
    ("expected", "actual", "shown"),
    [
        ({"a": 1, "b": 2}, {"b": 3, "a": 1}, [("expected", '"b": 2'), ("actual", '"b": 3')]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ({"a": 1}, {"a": 1, "b": None}, [("actual", '"b": null')]),
        ([None], [float("nan")], [("expected", "null"), ("actual", "NaN")]),
        ("a\r\nb", "a\nb", [("expected", "a␍"), ("actual", "a")]),
        ("a\n", "a", [("expected", "a␊"), ("actual", "a")]),
        ("1 km", "1\xa0km", [("expected", "1 km"), ("actual", "1\\u00a0km")]),
        ("[masked]", "[masked]", []),
    ],
)
def test_a_difference_shows_what_differs_and_nothing_else(expected, actual, shown):
    assert changes(expected, actual) == shown


@given(*[st.lists(st.sampled_from(["a", "b", "\n", "\r\n", " ", "\x1b"]), max_size=8).map("".join)] * 2)
def test_two_texts_have_a_difference_exactly_when_they_differ(expected, actual):
    assert any(line.side in ("expected", "actual") for line in diff(expected, actual)) == (expected != actual)


@pytest.mark.parametrize(
    "message",
    [
        "Expected: not 3\nReceived: 3",
        "Assert.NotEqual() Failure\nExpected: Not 3\nActual:   3",
        "Expected: greater than 3\n  But was:  2",
        "Expected: contains 'a'\n  Actual: 'b'",
        "Expected: [1, 2]\n  Actual: [\n  1,\n  3\n]",
        "Expected: 'a'\n  Actual: 'a\\n'\n  'b'",
        'Expected: "a"\nReceived: "a\nb"',
        "expected: <1> but was: <2>  expected: <3> but was: <4>",
    ],
)
def test_a_condition_or_a_part_of_a_value_has_no_difference(message):
    assert diff_in_message(message) == []


def test_words_without_quotes_are_still_values():
    assert sides(diff_in_message("Expected: a cart\nActual:   a car")) == [("expected", "a cart"), ("actual", "a car")]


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


@pytest.mark.parametrize(
    ("info", "file", "url"),
    [
        (
            RunInfo(repository_url="https://github.com/a/gitlab-tools", source_folder="web"),
            "e2e/x.js",
            "https://github.com/a/gitlab-tools/blob/c/web/e2e/x.js#L7",
        ),
        (
            RunInfo(repository_url="https://github.com/a/b", source_folder="web"),
            "/home/runner/work/b/b/web/e2e/x.js",
            "https://github.com/a/b/blob/c/web/e2e/x.js#L7",
        ),
        (
            RunInfo(repository_url="https://code.example/shop/web/cart"),
            "/builds/shop/web/cart/src/x.py",
            "https://code.example/shop/web/cart/-/blob/c/src/x.py#L7",
        ),
        (
            RunInfo(build_url="https://code.example/a/b/-/pipelines/5"),
            "x.py",
            "https://code.example/a/b/-/blob/c/x.py#L7",
        ),
        (
            RunInfo(repository_url="https://code.example/scm/shop/cart.git"),
            "x.py",
            "https://code.example/projects/shop/repos/cart/browse/x.py?at=c#7",
        ),
        (
            RunInfo(repository_url="https://bitbucket.shop.example/shop/cart"),
            "x.py",
            "https://bitbucket.shop.example/projects/shop/repos/cart/browse/x.py?at=c#7",
        ),
        (RunInfo(repository_url="https://ssh.github.com/a/b"), "x.py", "https://github.com/a/b/blob/c/x.py#L7"),
        (
            RunInfo(repository_url="https://ssh.dev.azure.com/v3/org/shop/cart"),
            "x.py",
            "https://dev.azure.com/org/shop/_git/cart?path=/x.py&version=GCc&line=7",
        ),
    ],
)
def test_source_links_follow_the_host_and_keep_the_package_folder(info, file, url):
    assert Repository.of(info, Settings()).line("c", file, 7, beside="e2e/x.js") == url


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
