"""Robot Framework's output.xml, from version 2 to 7."""

import re
from binascii import a2b_base64
from contextlib import suppress
from datetime import datetime
from html import unescape
from urllib.parse import unquote

from testledger.model import FAILING, Attachment, Attempt, Run, Status, Step, TestResult
from testledger.readers.parsing.failures import error_type_from, paragraphs, titled
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import note_start, state_properties
from testledger.readers.parsing.values import elapsed, parse_datetime, parse_int, parse_seconds
from testledger.readers.parsing.xml import Element, XmlDocument, text_at, text_of, texts_at, unless_cut_off

NAME = "robot"

_STATUSES = {
    "PASS": Status.PASSED,
    "FAIL": Status.FAILED,
    "SKIP": Status.SKIPPED,
    "NOT RUN": Status.NOT_RUN,
    "NOT_RUN": Status.NOT_RUN,
}
_STEP_TAGS = {"kw", "for", "iter", "if", "branch", "try", "while", "group", "variable", "return", "break", "continue"}
_STEP_TAGS |= {"error"}
_DEEPEST_STEP = 30
_MERGED_RESULT = r"(?s)(?:New|Old) status:.{0,80}?(PASS|FAIL|SKIP)(?:.{0,80}?(?:New|Old) message:(?:</span>)?(.*))?"


def recognises(document: XmlDocument) -> bool:
    # URDF models have a `robot` root too.
    return document.root == "robot" and bool(re.match(r"[^>]*\sgenerat(?:or|ed)=", document.opening))


def read(document: XmlDocument) -> Run:
    run = Run()
    first_tests: dict[Element, int] = {}
    logs, metadata = [], []
    for element in document.elements("test", "suite", "errors"):
        suites = document.ancestors(element, "suite")
        for suite in suites:
            first_tests.setdefault(suite, len(run.tests))
        if element.tag == "test":
            run.tests.append(unless_cut_off(_test(element, suites, document), element))
        elif element.tag == "errors":
            logs.append(titled("Errors and warnings", _messages(element)))
        elif element.get("name") is not None:  # The statistics have a `suite` too.
            below = run.tests[first_tests.pop(element, len(run.tests)) :]
            logs.append(titled(element.get("name", ""), _apply_fixtures(element, below, document)))
            items = [*element.iterfind("meta"), *element.iterfind("metadata/item")]
            metadata += [(item.get("name", ""), text_of(item)) for item in items]
            started, run.info.duration = _timing(element.find("status"))  # The outermost suite ends last.
            note_start(run, started)
    note_start(run, min((test.started for test in run.tests if test.started), default=None))
    run.output = paragraphs(logs)
    run.stopped_early = any("robot:exit" in test.tags for test in run.tests)
    state_properties(run, metadata)
    return run


def _test(element: Element, suites: list[Element], document: XmlDocument) -> TestResult:
    status = element.find("status")
    test = TestResult(
        name=element.get("name") or "(unnamed)",
        status=_status(status),
        suite=" > ".join(suite.get("name", "") for suite in suites),
        file=_file(suites),
        line=parse_int(element.get("line")),
        description=text_at(element, "doc").strip(),
        tags=texts_at(element, "tag") + texts_at(element, "tags/tag"),
        output=_messages(element),
        steps=_steps(element, document, depth=1),
    )
    test.started, test.duration = _timing(status)
    _read_message(text_of(status).strip(), test)
    if "robot:exit" in test.tags and test.status in FAILING:  # Robot fails the tests that it never reached.
        test.status = Status.NOT_RUN
    if test.status in FAILING:
        test.error_type = error_type_from(test.message)
        test.trace = next((text for text in texts_at(element, ".//msg[@level='DEBUG']")[::-1] if _is_trace(text)), "")
    return test


def _is_trace(text: str) -> bool:
    return text.startswith("Traceback (most recent call last)")


def _file(suites: list[Element]) -> str:
    """Relative to the folder that holds the top suite, which is the same on every machine."""
    if not suites:
        return ""
    top = suites[0].get("source", "").replace("\\", "/")
    return relative_path(suites[-1].get("source", ""), root=top.rpartition("/")[0])


def _status(status: Element | None) -> Status:
    return Status.NOT_RUN if status is None else _STATUSES.get(status.get("status", ""), Status.ERROR)


def _timing(status: Element | None) -> tuple[datetime | None, float | None]:
    if status is None:
        return None, None
    started, ended = (
        parse_datetime(status.get("start") or status.get("starttime")),
        parse_datetime(status.get("endtime")),
    )
    return started, elapsed(started, ended) if ended else parse_seconds(status.get("elapsed"))


def _read_message(message: str, test: TestResult) -> None:
    """`rebot --merge` keeps earlier results only in the message, newest first."""
    if not message.startswith("*HTML*"):
        test.message = message
        return
    results = [found for part in message.split("<hr>") if (found := re.search(_MERGED_RESULT, part))]
    if not results or "re-executed" not in message[:200].lower():
        test.message = _plain(message.removeprefix("*HTML*"))
        return
    test.message = _plain(results[0][2] or "")
    test.attempts = tuple(Attempt(_STATUSES[old[1]], message=_plain(old[2] or "")) for old in results[:0:-1])
    test.flaky = test.status is Status.PASSED and any(attempt.status in FAILING for attempt in test.attempts)


def _plain(html: str) -> str:
    return unescape(re.sub(r"<[^<>]*+>", "", re.sub(r"<[bh]r ?/?>", "\n", html))).strip()


def _messages(element: Element) -> str:
    lines = []
    for message in element.iterchildren("msg"):
        text, level = text_of(message), message.get("level", "INFO")
        text = _plain(text) if message.get("html") in ("true", "yes") else text
        if text:
            lines.append(text if level == "INFO" else f"{level}: {text}")
    return "\n".join(lines)


def _steps(parent: Element, document: XmlDocument, depth: int) -> tuple[Step, ...]:
    children = [child for child in parent if child.tag in _STEP_TAGS]
    if children and depth > _DEEPEST_STEP:
        document.notices[f"{document.label} has keywords over {_DEEPEST_STEP} levels deep, which were left out."] = None
        return ()
    return tuple(_step(child, document, depth) for child in children)


def _step(element: Element, document: XmlDocument, depth: int) -> Step:
    status = element.find("status")
    name = _step_name(element)
    arguments = [
        text_of(found)
        for holder in (element, *element.iterchildren("arguments"))
        for found in holder.iterchildren("arg")
    ]
    # Arguments have no names, so only the keyword's own name can say that one is a password.
    arguments_name = "password" if "password" in name.lower() else "arguments"
    return Step(
        name=name,
        status=_status(status),
        duration=_timing(status)[1],
        message=text_of(status).strip(),
        output=_messages(element),
        parameters={arguments_name: "    ".join(arguments)} if arguments else None,
        steps=_steps(element, document, depth + 1),
        attachments=_screenshots(element),
    )


def _step_name(element: Element) -> str:
    kind = element.get("type", "").upper()
    if element.tag == "kw":
        return (
            f"{kind.title()}: {element.get('name', '')}" if kind in ("SETUP", "TEARDOWN") else element.get("name", "")
        )
    variables = [
        f"{name} = {text_of(variable)}" if (name := variable.get("name")) else text_of(variable)
        for variable in element.iterchildren("var")
    ]
    word = kind or {"iter": "ITERATION", "variable": "VAR"}.get(element.tag, element.tag.upper())
    details = [element.get("name"), element.get("condition"), *variables, element.get("flavor")]
    return " ".join(filter(None, [word, *details, *texts_at(element, "value"), *texts_at(element, "pattern")]))


def _screenshots(element: Element) -> tuple[Attachment, ...]:
    markup = "".join(text_of(message) for message in element.iterchildren("msg") if message.get("html"))
    return tuple(map(_screenshot, dict.fromkeys(re.findall(r'<img [^<>]*?src="([^"]++)"', markup))))


def _screenshot(source: str) -> Attachment:
    if embedded := re.match(r"data:(image/\w+);base64,", source):
        attachment = Attachment("screenshot", embedded[1])
        with suppress(ValueError):
            attachment.data = a2b_base64(source[embedded.end() :])
        return attachment
    path = unquote(unescape(source))
    return Attachment(path.rpartition("/")[2], path=path)


def _apply_fixtures(suite: Element, tests: list[TestResult], document: XmlDocument) -> str:
    """A suite's failed teardown fails all its tests, though each still says PASS. Returns the fixtures' log."""
    logs = []
    for keyword in suite.iterchildren("kw"):
        logs += [_messages(inner) for inner in keyword.iter("kw")]
        fixture = _step(keyword, document, depth=1)
        if keyword.get("type", "").upper() != "TEARDOWN" or fixture.status not in (*FAILING, Status.SKIPPED):
            continue
        cause = fixture.message or next(iter(texts_at(keyword, ".//msg[@level='FAIL']")), "")
        for test in tests:
            if fixture.status in FAILING:
                test.message = paragraphs([test.message, f"Parent suite teardown failed:\n{cause}"])
                test.status, test.flaky = Status.SKIPPED if test.status is Status.SKIPPED else Status.FAILED, False
            elif test.status is Status.PASSED:
                test.status, test.message = Status.SKIPPED, f"Skipped in parent suite teardown:\n{cause}"
    return "\n".join(filter(None, logs))
