"""JUnit XML, in the dialects of the many runners that write it."""

import re
from functools import cache
from typing import Any

from testledger.model import FAILING, Run, Status, TestResult
from testledger.model.wording import count
from testledger.readers.junit import dialects
from testledger.readers.junit.cases import explain_from_output, read_children, read_faults
from testledger.readers.parsing.failures import paragraphs, titled
from testledger.readers.parsing.names import relative_path, stable_name
from testledger.readers.parsing.results import note_start, state_properties, with_phpunit_attempts
from testledger.readers.parsing.values import parse_datetime, parse_int
from testledger.readers.parsing.xml import (
    CUT_OFF,
    Element,
    XmlDocument,
    attributes_of,
    named_values,
    text_of,
    unless_cut_off,
)

NAME = "junit"

_PASSED = Status.PASSED  # Looking up an enum's member is slow enough to show in a large run.
# The attributes of most cases. Taking them all at once is faster than asking for each.
_CLASS_FIRST, _NAME_FIRST = ["classname", "name", "time"], ["name", "classname", "time"]
_SUITE_TAGS = ("testsuite", "testsuites")
_STATED = {
    **dict.fromkeys(("notrun", "disabled", "skipped", "suppressed", "ignored", "pending"), Status.SKIPPED),
    **dict.fromkeys(("fail", "failed", "failure"), Status.FAILED),
    **dict.fromkeys(("error", "errored"), Status.ERROR),
}
# Others are kept as properties: GoogleTest's RecordProperty writes attributes.
_KNOWN_ATTRIBUTES = {"name", "classname", "time", "file", "line", "timestamp", "status", "result", "class", "failure"}
_KNOWN_ATTRIBUTES |= {"assertions", "duration", "value_param", "type_param", CUT_OFF}

# Names of the runner or of nothing, which would put every test in one module.
_MEANINGLESS = {"", "pytest", "rspec", "Mocha Tests", "Root Suite", "undefined", "(empty)", "CLI Arguments"}
_SOURCE_FILE = r"[^\n]*\.(?:[cm]?[jt]sx?|py|rb|php|bats|feature|exs|dart|lua|ps1)"
# In this order, they give pytest away when `junit_suite_name` is set.
_PYTEST_ATTRIBUTES = ["name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"]
_XCODE_RUN = r"All tests|Selected tests|PARALLEL_TESTS|.+\.xctest"
_TIME_SUFFIX = r"-\d{14}$"


def recognises(document: XmlDocument) -> bool:
    return document.root in _SUITE_TAGS


def read(document: XmlDocument) -> Run:
    return _JunitReader(document).read()


class _JunitReader:
    def __init__(self, document: XmlDocument) -> None:
        self.document = document
        self.run = Run()
        self.suites: dict[Element, _SuiteElement] = {}  # Those that are open.
        self.suites_seen = 0
        self.root_suite_file = ""
        self.innermost: list[
            tuple[str, int, int]
        ] = []  # Each suite without others in it: its path and its tests' range.
        self.logs: list[str] = []
        self.properties: list[tuple[str, str]] = []
        self.relative_path = cache(relative_path)
        self.seconds = cache(document.seconds)
        self.moment = cache(parse_datetime)

    def read(self) -> Run:
        tests = self.run.tests
        for element in self.document.elements("testcase", *_SUITE_TAGS):
            parent = element.getparent()
            if parent is None or element.tag != "testcase":
                self._end_suite(element)
                continue
            suite = self.suites.get(parent) or self._suite(parent)
            tests.append(self._test(element, suite))
        self._qualify_repeated_names()
        self.run.output = paragraphs(self.logs)
        state_properties(self.run, self.properties)
        return self.run

    def _suite(self, element: Element) -> _SuiteElement:
        """Made when the first thing inside it ends, as are the suites around it."""
        if element not in self.suites:
            lineage = [*self.document.ancestors(element, *_SUITE_TAGS), element]
            file = ""
            for depth, outer in enumerate(lineage, start=1):
                if outer not in self.suites:
                    self.suites[outer] = _SuiteElement(lineage[:depth], len(self.run.tests), file, self.suites_seen)
                    self.suites_seen += 1
                file = self.suites[outer].file or self.root_suite_file
        return self.suites[element]

    def _test(self, case: Element, suite: _SuiteElement) -> TestResult:
        keys = case.keys()
        name: Any  # lxml's stubs allow for bytes, which it never gives.
        classname: Any
        is_plain = True
        if keys == _CLASS_FIRST:
            classname, name, time = case.values()
        elif keys == _NAME_FIRST:
            name, classname, time = case.values()
        else:
            name, classname, time = case.get("name", ""), case.get("classname", ""), case.get("time", "")
            is_plain = False
        name, classname = name.strip(), classname.strip()
        place = suite.place(classname, name)
        test = TestResult(
            name or classname or "(unnamed)", _PASSED, place, self.seconds(time), "", suite.file, suite.variant
        )
        if not is_plain:
            self._read_attributes(attributes_of(case), test, suite)
        if len(case):
            read_children(case, test)
        elif is_plain:
            return test
        if test.status in FAILING:
            suite.has_failure = True
            test.load_error = test.load_error or dialects.is_load_error(name, classname, suite.name)
        elif test.attempts:
            suite.has_failure = True
        return test if is_plain else with_phpunit_attempts(unless_cut_off(test, case))

    def _read_attributes(self, attributes: dict[str, str], test: TestResult, suite: _SuiteElement) -> None:
        if file := attributes.get("file"):
            test.file = self.relative_path(file)
        if (line := parse_int(attributes.get("line"))) is not None:
            test.line = line + 1 if suite.is_pytest else line  # pytest counts from 0.
        if timestamp := attributes.get("timestamp"):
            test.started = parse_datetime(timestamp)
            note_start(self.run, test.started)
        stated = (attributes.get("status", "").lower(), attributes.get("result", "").lower())
        test.status = _STATED.get(stated[0]) or _STATED.get(stated[1]) or Status.PASSED
        test.parameters = {key: attributes[key] for key in ("value_param", "type_param") if key in attributes} or None
        if not _KNOWN_ATTRIBUTES.issuperset(attributes):
            test.properties = {key: value for key, value in attributes.items() if key not in _KNOWN_ATTRIBUTES}

    def _end_suite(self, element: Element) -> None:
        run, suite = self.run, self._suite(element)
        del self.suites[element]
        if suite.name == "Root Suite":
            self.root_suite_file = suite.file  # Cypress names the spec file only on this empty first suite.
        note_start(run, self.moment(element.get("timestamp")))
        faults, logs, properties = [], [], []
        for child in element:
            if child.tag in ("failure", "error"):
                faults.append(child)
            elif child.tag in ("system-out", "system-err"):
                logs.append(text_of(child))
            elif child.tag == "properties":
                properties += named_values(child, "property")
        self.properties += properties
        is_innermost = self.suites_seen == suite.position + 1
        if is_innermost:
            run.tests[suite.first_test :] = self._in_dialect(run.tests[suite.first_test :], element, suite, properties)
            self.innermost.append((suite.path, suite.first_test, len(run.tests)))
        self._place_log(paragraphs(logs), suite, self._add_own_failure(element, suite, faults))
        if suite.has_failure:
            for outer in self.suites.values():
                outer.has_failure = True
            if is_innermost or element.getparent() is None:
                explain_from_output(run.tests[suite.first_test :])
        if element.getparent() is None:
            run.info.duration = self.seconds(element.get("time")) or run.info.duration
            if run_id := element.get("uuid"):
                run.info.id, run.info.id_from = run_id, "source"
        else:
            run.info.duration = self.seconds(element.get("time")) if suite.first_test == 0 else None

    def _in_dialect(
        self, tests: list[TestResult], element: Element, suite: _SuiteElement, properties: list[tuple[str, str]]
    ) -> list[TestResult]:
        if suite.is_pytest:
            tests = dialects.read_pytest(tests, parse_int(element.get("tests")), self.run, self.document.label)
        elif suite.is_playwright and "hostname" in element.attrib and not element.get("timestamp", "").isdecimal():
            # Old versions, whose times are numbers, do not mark a test that was skipped on purpose.
            dialects.read_playwright(tests, self.run)
        elif dialects.is_go(tests, properties):
            return dialects.read_go(tests, self.run)
        if not suite.has_failure:
            return tests
        self.run.stopped_early |= dialects.is_interrupted_nextest(tests)
        stated = sum(parse_int(element.get(name)) or 0 for name in ("failures", "errors"))
        if "flakes" in element.attrib or "failures" in element.attrib:
            dialects.read_flaky_marks(tests, counts_flakes="flakes" in element.attrib, stated_failures=stated)
        has_empty_properties = not properties and element.find("properties") is not None
        is_gradle = element.getparent() is None and has_empty_properties and "hostname" in element.attrib
        return dialects.fold_retries(tests, has_unique_names=suite.is_pytest or suite.is_xcode, is_gradle=is_gradle)

    def _qualify_repeated_names(self) -> None:
        """Flank, for one, writes a suite for each device. Only the suite's name tells its tests from the others."""
        tests = self.run.tests
        if len(self.innermost) < 2 or not dialects.may_repeat_a_name(tests):
            return
        first_paths: dict[tuple[str, str, str], tuple[str, TestResult]] = {}
        for path, start, end in self.innermost:
            for test in tests[start:end]:
                first_path, first = first_paths.setdefault((test.suite, test.name, test.variant), (path, test))
                if first_path != path:
                    first.qualifier, test.qualifier = stable_name(first_path), stable_name(path)

    def _add_own_failure(self, element: Element, suite: _SuiteElement, faults: list[Element]) -> TestResult | None:
        """An entry for a suite that failed outside its tests, or that counts failures and shows none."""
        failures, errors = parse_int(element.get("failures")) or 0, parse_int(element.get("errors")) or 0
        if element.getparent() is None:
            # When a test fails after its subtests passed, node says so only in its closing comments.
            failures += sum(map(int, re.findall(rb"<!-- (?:fail|cancelled) (\d{1,9}) -->", self.document.ending)))
        is_unexplained = failures + errors > 0 and not suite.has_failure
        if not faults and (not is_unexplained or element.get(CUT_OFF)):
            return None
        entry = TestResult("(suite)", Status.ERROR, suite.path or suite.name, file=suite.file, variant=suite.variant)
        if faults:
            read_faults(faults, entry)
        else:
            claimed = [count(number, noun) for number, noun in ((failures, "failure"), (errors, "error")) if number]
            entry.message = f"The suite reports {' and '.join(claimed)} that none of its test cases shows."
            entry.status = Status.FAILED if failures else Status.ERROR
        entry.load_error = suite.has_failure = True
        self.run.tests.append(entry)
        return entry

    def _place_log(self, log: str, suite: _SuiteElement, own_failure: TestResult | None) -> None:
        tests = self.run.tests
        owner = own_failure or (tests[-1] if len(tests) - suite.first_test == 1 else None)
        if owner:
            owner.output = paragraphs([owner.output, log])
        elif log:
            self.logs.append(titled(suite.path, log))


class _SuiteElement:
    """A `testsuite` or `testsuites` element, and what the cases directly inside it share."""

    def __init__(self, lineage: list[Element], first_test: int, inherited_file: str, position: int) -> None:
        root, element = lineage[0], lineage[-1]
        self.first_test = first_test
        self.position = position
        self.has_failure = False  # At any depth, if only in an earlier attempt.
        self.name = element.get("name", "").strip()
        self.is_pytest = self.name == "pytest" or root.get("name") == "pytest tests"
        self.is_pytest |= len(element.attrib) == len(_PYTEST_ATTRIBUTES) and element.keys() == _PYTEST_ATTRIBUTES
        self.is_xcode = bool(re.fullmatch(_XCODE_RUN, root.get("name", "")))
        names = [_tidy(suite.get("name", "")) for suite in lineage if not suite.tag.endswith("testsuites")]
        self.path = " > ".join(name for name in names if name not in _MEANINGLESS)
        self._named_after_file = bool(re.fullmatch(_SOURCE_FILE, self.name))
        stated_file = element.get("file") or element.get("filepath") or (self.name if self._named_after_file else "")
        self.file = relative_path(stated_file) or inherited_file
        # Newman and Apidog write a suite for each request, with the request's id.
        self._is_request = element is not root and len(element.get("id", "")) == 36
        # Vitest names its suites after files too, but its root has no id.
        self.is_playwright = self._named_after_file and root.get("id") is not None and element is not root
        self.variant = ""
        if self._is_request and not self.name:
            self.variant = f"step {position}"
        elif self.is_playwright:
            self.variant = element.get("hostname", "")  # The project.
        self._places: dict[str, str] = {}

    def place(self, classname: str, name: str) -> str:
        """The `suite` of a test case."""
        # jest-junit and CTest repeat the name as the class, and Mocha's reporter puts the test's title there.
        if classname in name and (name == classname or not classname or name.endswith(f" {classname}")):
            return self.path or self._place_from_name(name)
        place = self._places.get(classname)
        if place is None:
            place = self._places[classname] = self._place_of_class(classname)
        return place

    def _place_of_class(self, classname: str) -> str:
        if classname == "test":  # What node says of every test.
            return self.path
        if self._is_request and self.name:
            return self.name.replace(" / ", " > ")
        place = _tidy(classname)
        if self._named_after_file and not place.startswith(self.file):
            return f"{self.file} > {place}"
        return place

    def _place_from_name(self, name: str) -> str:
        if not re.fullmatch(r"[\w$]++(?:\.[\w$]++)*+", name):
            return ""
        return name if self.is_pytest else name.rpartition(".")[0]  # pytest names a module that it could not collect.


def _tidy(name: str) -> str:
    name = name.strip()
    if ("/" in name or "\\" in name) and re.fullmatch(_SOURCE_FILE, name):
        return relative_path(name)
    return re.sub(_TIME_SUFFIX, "", name).replace(" › ", " > ") if "-" in name or "›" in name else name
