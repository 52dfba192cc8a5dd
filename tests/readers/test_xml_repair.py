import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.readers.markup import FIXTURES, is_red, outcomes, read, read_fixture, suite

XML_FIXTURES = sorted(path.name for path in FIXTURES.iterdir() if path.suffix != ".tap")
PASSING = suite('<testcase name="a"/>')


def failing_with(text):
    return suite(f'<testcase name="a"><failure>{text}</failure></testcase><testcase name="b"/>')


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("\x1b[31mred", "\x1b[31mred"),
        ("&#27;[31mred&#x1B;[0m", "\x1b[31mred\x1b[0m"),
        ("a\0b&#8;c", "a␀b␈c"),
        ("&#55357;&#56832; &#xD800; \uffff &#9999999;", "😀 \ufffd \ufffd \ufffd"),
        ("a && b < c &nbsp; ]]>", "a && b < c &nbsp; ]]>"),
        ("at Object.<anonymous> <div></span> <!-- x", "at Object.<anonymous> <div></span> <!-- x"),
        ("<![CDATA[a[b[0]]>1]]>", "a[b[01]]>"),
    ],
)
def test_bad_text_is_repaired_and_noted(written, kept):
    run = read(failing_with(written))
    assert (outcomes(run), run.tests[0].trace, run.crashed) == ([("a", "failed"), ("b", "passed")], kept, None)
    assert len(run.notices) == 1


def test_unescaped_attributes_are_repaired():
    run = read(suite('<testcase name="\x1b[1ma < b"><failure message="wanted "<b>" here" type="E"/></testcase>'))
    assert [(test.name, test.message, test.error_type) for test in run.tests] == [("a < b", 'wanted "<b>" here', "E")]


@pytest.mark.parametrize(
    "cases",
    [
        '<testcase name="a"><failure message=oops/></testcase>',
        '<testcase name="a><failure message="x"/></testcase>',
        '<testcase name="a"><system-out>log<failure/></testcase>',
        '<testcase name="a"/></testsuite><testcase name="b"><failure/></testcase>',
        '<testcase name="a"><system-out a="x><failure message="y"/></testcase>',
    ],
)
def test_broken_structure_is_never_green(cases):
    assert is_red(read(suite(cases)))


@pytest.mark.parametrize("name", XML_FIXTURES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_reads_the_same(name, encoding):
    text = (FIXTURES / name).read_text("utf-8").replace("\n", "\r\n")
    if encoding == "cp1252":
        text = text.replace('encoding="UTF-8"', 'encoding="utf-8"').replace("utf-8", "windows-1252")
    assert read(text.encode(encoding), name) == read_fixture(name)


@pytest.mark.parametrize("name", XML_FIXTURES)
def test_console_text_around_a_report_changes_nothing(name):
    run = read(b"[INFO] testing\n....." + (FIXTURES / name).read_bytes() + b"npm ERR! <1 failed>\n", name)
    assert (run.tests, run.crashed) == (read_fixture(name).tests, None)
    assert [notice for notice in run.notices if "other text" in notice]


def test_stray_bytes_are_noted():
    run = read(b'<?xml version="1.0" encoding="UTF-8"?>' + failing_with("a?b").encode().replace(b"?", b"\xff"))
    assert (run.tests[0].trace, len(run.notices)) == ("a\ufffdb", 1)


def test_documents_of_several_formats_in_one_file_are_one_run():
    run = read(PASSING.encode() + b"\xef\xbb\xbf" + (FIXTURES / "nunit2.xml").read_bytes())
    assert (run.formats, len(run.tests), run.crashed) == (("junit", "nunit2"), 5, None)


@pytest.mark.parametrize("rest", ['<?xml version="1.0"?>', "<testsu", '<testsuite name="b', '<testsuite name="b">'])
def test_a_second_document_that_breaks_off_crashes_the_run(rest):
    assert "cut off" in read(PASSING + rest).crashed


def test_a_document_after_a_dead_writer_is_still_read():
    run = read('<testsuite><testcase name="x"/>\n<?xml version="1.0"?>' + PASSING)
    assert (len(run.tests), bool(run.crashed)) == (2, True)


@pytest.mark.parametrize(("declaration", "prefix"), [('xmlns="urn:x"', ""), ('xmlns:j="urn:x"', "j:"), ("", "j:")])
def test_namespaces_are_ignored(declaration, prefix):
    report = '<@testsuite #><@testcase name="a"><@failure/></@testcase></@testsuite>'
    assert outcomes(read(report.replace("@", prefix).replace("#", declaration))) == [("a", "failed")]


def test_entities_are_neither_fetched_nor_expanded(tmp_path):
    (tmp_path / "other.txt").write_text("from another file")
    entities = f'<!ENTITY a "grown"><!ENTITY b "&a;&a;"><!ENTITY c SYSTEM "{(tmp_path / "other.txt").as_uri()}">'
    run = read(f"<!DOCTYPE testsuite [{entities}]>" + failing_with("&b; &c;"))
    assert (run.tests[0].trace, len(run.tests)) == ("&b; &c;", 2)


def test_a_text_node_over_ten_megabytes():
    assert len(read(failing_with("x" * 11_000_000)).tests[0].trace) == 11_000_000


def test_half_a_word_is_not_kept_where_the_file_ends():
    [test] = read('<testsuite><testcase name="a"><system-out>opening db://app:first-half-of-a-pass').tests
    assert (test.status, test.output) == ("not_run", "opening")


@pytest.mark.parametrize("name", XML_FIXTURES)
@given(data=st.data())
def test_a_file_cut_short_is_crashed_and_passes_only_what_it_holds_whole(name, data):
    content = (FIXTURES / name).read_bytes().rstrip()
    run = read(content[: data.draw(st.integers(1, len(content) - 1))], "results.xml")
    assert "cut off" in run.crashed
    # Robot's "Valid" passes, and is failed only by a teardown that comes later in the file.
    passed = {test.name for test in read_fixture(name).tests if test.status == "passed"} | {"Valid"}
    assert {test.name.rpartition("Tests.")[2] for test in run.tests if test.status == "passed"} <= passed


@given(st.lists(st.sampled_from([*"<>&\"'/=! \0\x1b", "<![CDATA[", "]]>", "<!--", "&#", "<a", "</a>", "<?xml "])))
def test_no_text_hides_a_failure(pieces):
    assert is_red(read(suite(f'<testcase name="a"><system-out>{"".join(pieces)}</system-out><failure/></testcase>')))
