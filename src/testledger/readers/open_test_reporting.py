"""Open Test Reporting XML, as JUnit 5 and PHPUnit write it: a list of events, or the hierarchy made from one."""

import re
from datetime import datetime
from itertools import takewhile
from pathlib import PureWindowsPath

from msgspec import Struct, field

from testledger.limits import MAX_NESTING
from testledger.model import FAILING, Attachment, Run, Status, TestResult
from testledger.readers.parsing.errors import ENDS_INSIDE_TEST
from testledger.readers.parsing.failures import before_frames, paragraphs, set_compared, titled
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import note_end, note_start, state_properties, with_phpunit_attempts
from testledger.readers.parsing.values import elapsed, parse_datetime, parse_int
from testledger.readers.parsing.xml import CUT_OFF, Element, XmlDocument, as_properties, text_at, text_of, texts_at

NAME = "open-test-reporting"

# Any other status is an error. JUnit aborts a test whose assumption does not hold, and PHPUnit an incomplete one.
_STATUSES = {"SUCCESSFUL": Status.PASSED, "FAILED": Status.FAILED, "SKIPPED": Status.SKIPPED, "ABORTED": Status.SKIPPED}
_PHP_FRAMES = r"(?s)(?:\A|\s)\S+\.php:\d+(?:\n.*|\Z)"
_ISO_DURATION = r"PT(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d+)?)S)?"


class _ReportNode(Struct):
    """A test, or a container of tests. Which of the two may be known only at the end."""

    test: TestResult
    parent: _ReportNode | None = None
    class_name: str = ""
    is_class: bool = False
    is_container: bool = False
    is_finished: bool = False
    has_result: bool = False
    runner_error: str = ""  # PHPUnit fails the run for these, whatever the test's result is.
    children: list[_ReportNode] = field(default_factory=list)


def recognises(document: XmlDocument) -> bool:
    # A repaired document has lost its namespaces.
    marks = r"opentest4j\.org|<(?:infrastructure>|(?:started|root) [^>]*name=)"
    return document.root in ("events", "execution") and bool(re.search(marks, document.opening))


def read(document: XmlDocument) -> Run:
    run = Run()
    nodes: dict[str | Element, _ReportNode] = {}
    parent_ids: list[tuple[_ReportNode, str]] = []  # Under parallel execution, a test may start before its parent.
    for element in document.elements("started", "reported", "finished", "child", "root", "infrastructure"):
        if element.tag == "infrastructure":
            state_properties(run, [(item.tag, text_of(item)) for item in element if item.text and item.tag != "status"])
        elif element.tag in ("root", "child"):
            _read_hierarchy_node(element, nodes, document)
        elif element.tag == "started":
            nodes[element.get("id", "")] = node = _new_node(element, parse_datetime(element.get("time")))
            if parent_id := element.get("parentId") or element.get("parent"):
                parent_ids.append((node, parent_id))
            note_start(run, node.test.started)
            _read_details(element, node)
        elif known := nodes.get(element.get("id", "")):
            _read_details(element, known)
            if element.tag == "finished" and not element.get(CUT_OFF):
                ended = parse_datetime(element.get("time"))
                known.is_finished, known.test.duration = True, elapsed(known.test.started, ended)
                note_end(run, ended)
    for node, parent_id in parent_ids:
        _add_child(nodes.get(parent_id), node)
    run.tests = [with_phpunit_attempts(_placed(node)) for node in nodes.values() if _is_listed(node)]
    note_start(run, min(filter(None, (node.test.started for node in nodes.values())), default=None))
    run.output = paragraphs(titled(node.test.name, node.test.output) for node in nodes.values() if node.children)
    if not all(node.is_finished for node in nodes.values()):
        run.crashed = f"{document.label} has tests that started and never finished."
    return run


def _new_node(element: Element, started: datetime | None) -> _ReportNode:
    return _ReportNode(TestResult(element.get("name") or "(unnamed)", Status.NOT_RUN, started=started))


def _add_child(parent: _ReportNode | None, child: _ReportNode) -> None:
    if parent and parent is not child:
        child.parent = parent
        parent.children.append(child)


def _read_hierarchy_node(element: Element, nodes: dict[str | Element, _ReportNode], document: XmlDocument) -> None:
    """An element ends after those inside it, so its node is made when the first of them ends."""
    node = None
    for outer in (*document.ancestors(element, "root", "child"), element):
        if outer not in nodes:
            nodes[outer] = _new_node(outer, parse_datetime(outer.get("start")))
            _add_child(node, nodes[outer])
        node = nodes[outer]
    own = nodes[element]
    _read_details(element, own)
    own.is_finished = not element.get(CUT_OFF)
    if duration := re.fullmatch(_ISO_DURATION, element.get("duration", "")):
        hours, minutes, seconds = map(float, duration.groups("0"))
        own.test.duration = (hours * 60 + minutes) * 60 + seconds


def _read_details(element: Element, node: _ReportNode) -> None:
    test = node.test
    test.tags += texts_at(element, "metadata/tags/tag")
    kind = text_at(element, "metadata/type")
    for source in element.iterfind("sources/*"):
        node.class_name = source.get("className") or node.class_name
        node.is_class |= source.tag == "classSource" and "TEST" not in kind
        if source.tag == "fileSource":
            test.file = relative_path(source.get("path", ""))
            test.line = next((parse_int(position.get("line")) for position in source), None)
    node.is_container |= node.is_class or kind == "CONTAINER"
    for attachment in element.iterfind("attachments/*"):
        _read_attachment(attachment, test)
        if attachment.tag == "issue" and attachment.get("type") == "phpunit-error":
            node.runner_error = attachment.get("message") or "PHPUnit reported an error."
    result = element.find("result")
    if result is not None:
        node.has_result = True
        _read_result(result, test)
    if node.runner_error and test.status not in FAILING:
        test.status, test.message = Status.ERROR, node.runner_error


def _read_attachment(attachment: Element, test: TestResult) -> None:
    if attachment.tag == "output" and attachment.get("source") == "stderr":
        test.error_output = paragraphs([test.error_output, text_of(attachment)])
    elif attachment.tag == "output":
        test.output = paragraphs([test.output, text_of(attachment)])
    elif attachment.tag == "file" and (path := attachment.get("path")):
        test.attachments += (Attachment(PureWindowsPath(path).name, attachment.get("mediaType", ""), path),)
    elif attachment.tag == "data":
        entries = as_properties([(entry.get("key", ""), text_of(entry)) for entry in attachment])
        test.properties = (test.properties or {}) | (entries or {}) or None


def _read_result(result: Element, test: TestResult) -> None:
    test.status = _STATUSES.get(result.get("status", ""), Status.ERROR)
    test.message = text_at(result, "reason").strip()
    thrown = result.find("throwable")
    if thrown is None:
        return
    trace, error_type = text_of(thrown).strip(), thrown.get("type", "")
    said = before_frames(re.sub(_PHP_FRAMES, "", trace)).removeprefix(f"{error_type}:").strip()
    test.message = test.message or said
    if test.status in FAILING:
        test.message = test.message or error_type
        set_compared(test, *(text_at(result, f"comparisonFailure/{side}") or None for side in ("expected", "actual")))
        test.trace, test.error_type = trace, error_type
        test.status = Status.ERROR if thrown.get("assertionError") == "false" else test.status


def _is_listed(node: _ReportNode) -> bool:
    """A container counts only for a failure that is not its tests', or when it was skipped as a whole."""
    test = node.test
    if not (node.is_container or node.children):
        return node.has_result or not node.is_finished  # PHPUnit gives an empty suite no result.
    if test.status in FAILING:
        return bool(test.message) or not any(child.test.status in FAILING for child in node.children)
    return test.status is Status.SKIPPED and not node.children


def _placed(node: _ReportNode) -> TestResult:
    """Its suite is its class and any container inside that, such as a parameterised method."""
    test, outer = node.test, node.parent
    containers: list[_ReportNode] = []
    while outer and len(containers) < MAX_NESTING:
        containers.append(outer)
        outer = outer.parent
    class_name = next((each.class_name for each in (node, *containers) if each.class_name), "")
    if class_name:
        inside = takewhile(lambda each: not each.is_class, [] if node.is_class else containers)
        # Where the file marks no class, the container that is named after it stands for it.
        inside = takewhile(lambda each: not class_name.endswith(each.test.name), inside)
        # PHPUnit adds a container named `Class::method` when a test has data sets or is retried.
        containers = [each for each in inside if not each.test.name.startswith(f"{class_name}::")]
    test.suite = " > ".join(filter(None, [class_name, *(each.test.name for each in reversed(containers))]))
    if test.status in FAILING and (node.is_container or node.children):
        test.status, test.load_error = Status.ERROR, True
        if node.is_class:
            test.name, test.suite = "(suite)", class_name
    elif not node.is_finished and test.status not in FAILING:
        test.status, test.message = Status.NOT_RUN, ENDS_INSIDE_TEST
    return test
