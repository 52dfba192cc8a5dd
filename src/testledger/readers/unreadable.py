"""Files that hold results which no reader can take. Ignoring one beside other results would turn a run green."""

import re

from testledger.model import Run
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.errors import cut_off_reason

# By root element: the format, and a pattern for what follows the root's name. Reports that a runner always writes
# beside its JUnit XML are not here.
_UNSUPPORTED_XML = {
    "test-suite": ("Allure 1 XML", r"[^>]*urn:model\.allure"),
    "Result": ("Android CTS XML", r"\s[^>]*suite_name="),
    **dict.fromkeys(("TestLog", "TestResult"), ("Boost.Test XML", ">")),
    **dict.fromkeys(("Catch", "Catch2TestRun"), ("Catch2 XML", r"[\s>]")),
    "testsuites": ("Check XML", r"[^>]*check\.sourceforge\.net"),
    "TestRun": ("CppUnit XML", r">\s*<FailedTests"),
    "Site": ("CTest dashboard XML", r"(?s)\s.*<Testing>"),
    "CUNIT_TEST_RUN_REPORT": ("CUnit XML", ""),
    "doctest": ("doctest XML", r"\s"),
    "report": ("Gallio XML", r"[^>]*gallio\.org"),
    "testrun": ("IntelliJ test XML", r"[\s>]"),
    "testResults": ("JMeter or FitNesse XML", r"[\s>]"),
    "MSpec": ("MSpec XML", r"[\s>]"),
    "TestCase": ("Qt Test XML", r"(?s)\s.*<(?:Environment|TestFunction)[\s>]"),
    "testExecutions": ("SonarQube test execution XML", r"[\s>]"),
    "unittest-results": ("UnitTest++ XML", r"[\s>]"),
}
_UNSUPPORTED_JSON = {
    "events that are not one to a line": (
        r'(?s:"Action":\s*"(?:start|run|output)".*"Package":|"protocolVersion":.*"(?:runnerVersion|gherkinDocument)":)'
    ),
    "Bruno JSON": r'"summary":\s*\{\s*"totalRequests"',
    "Chromium test results JSON": r'"(?:num_failures_by_type|path_delimiter)":',
    "Cypress module JSON": r'"totalFailed":\s*\d+,\s*"totalPassed"',
    "Ginkgo JSON": r'"SuiteSucceeded":',
    "GoogleTest JSON": r'(?s:"failures":\s*\d+,\s*"disabled":.*"testsuites":)',
    "Mocha's JSON stream": r'\A\["start",\s*\{"total"',
    "Postman's exported run": r'"totalPass":\s*\d',
    "pytest-reportlog JSON": r'"\$report_type":',
    "Rust libtest JSON": r'"type":\s*"suite",\s*"event":',
    "TestCafe JSON": r'(?s:"userAgents":.*"fixtures":)',
    "WebdriverIO JSON": r'(?s:"capabilities":.*"framework":.*"suites":)',
    "xcresulttool JSON": r'"(?:testNodes|testPlanConfigurations)"\s*:|"ActionsInvocationRecord"',
}
_CASES_UNDER_ANOTHER_ROOT = r"(?s)<(?!html|xs[ld]?:).*<test-?case\s[^>]*name="

_RESULT_NAME = r"^test-.*\.xml$|(?:junit|result|report).*\.(?:xml|json)$|\.trx$|^output\.xml$"
_OTHER_NAME = r"(?<![a-z])(?:coverage|cobertura|jacoco|clover|checkstyle)(?![a-z])"
# What the JSON formats that we read have as their first key.
_FIRST_KEYS = (
    *("format", "version", "tests", "reportFormat", "specVersion", "results", "config", "stats", "created"),
    *("numFailedTestSuites", "numTotalTestSuites", "collection", "run", "result", "generator", "messages", "examples"),
    *("Time", "Action", "ImportPath", "protocolVersion", "meta"),
)
_FIRST_KEYS_OF_A_FEATURE = ("uri", "id", "line", "keyword", "description", "elements")


def unsupported_xml(root: str, opening: str, label: str) -> Run | None:
    """Asked before the readers are, since some of these formats share a root element with one that we read."""
    name, following = _UNSUPPORTED_XML.get(root, ("", ""))
    return _unsupported(name, label) if name and re.match(following, opening.partition(root)[2]) else None


def unknown_xml(opening: str, label: str) -> Run | None:
    has_cases = re.match(_CASES_UNDER_ANOTHER_ROOT, opening)
    return _unsupported("XML with an unknown root element" if has_cases else "", label)


def unknown_json(document: Document) -> Run | None:
    name = next((name for name, mark in _UNSUPPORTED_JSON.items() if re.search(mark, document.head)), "")
    if name or not document.json.cut_off:
        return _unsupported(name, document.label)
    # A mistake in the syntax is no sign of a stopped runner: settings files have comments.
    starts_as_result = not document.json.faulty_line and _may_start_a_result(document.head)
    return _cut_off(document, starts_as_result=starts_as_result)


def cut_off_xml(document: Document) -> Run | None:
    """For a file that ends in its prolog or in the first tag of a format that we read."""
    is_xml_file = document.path.suffix.lower() in (".xml", "")
    return _cut_off(document, starts_as_result=is_xml_file or "<test" in document.head.lower())


def _may_start_a_result(head: str) -> bool:
    start = re.match(r'(\[)?\s*(?:\{\s*(?:"(\w*)("?))?)?', head)
    if not start or start[2] is None:
        return bool(start) and not head.strip("[{ \t\r\n")
    keys = _FIRST_KEYS_OF_A_FEATURE if start[1] else _FIRST_KEYS
    return start[2] in keys if start[3] else any(key.startswith(start[2]) for key in keys)


def _cut_off(document: Document, *, starts_as_result: bool) -> Run | None:
    name = document.path.name.lower()
    is_other = re.search(_OTHER_NAME, name) and "<test" not in document.head.lower()
    if (starts_as_result or re.search(_RESULT_NAME, name)) and not is_other:
        return Run(crashed=cut_off_reason(document.label))
    return None


def _unsupported(format_name: str, label: str) -> Run | None:
    if not format_name:
        return None
    remedy = "Have the runner write JUnit XML, and leave this file out."
    return Run(crashed=f"{label} holds results as {format_name}, which testledger cannot read. {remedy}")
