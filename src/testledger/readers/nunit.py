"""What the formats of NUnit 2 and NUnit 3 share."""

from testledger.model import FAILING, Status, TestResult
from testledger.readers.failure_text import error_type_from
from testledger.readers.xml_document import (
    CUT_OFF,
    Element,
    XmlDocument,
    as_properties,
    named_values,
    text_at,
    unless_cut_off,
)


class Results:
    """The tests of a document, with an entry for each suite whose failure none of its tests shows."""

    def __init__(self, document: XmlDocument) -> None:
        self.tests: list[TestResult] = []
        self._document = document
        self._explained: set[Element] = set()  # Open suites with a failure inside.

    def add(self, test: TestResult, element: Element) -> None:
        self.tests.append(unless_cut_off(test, element))
        if test.status in FAILING:
            self._explained.update(self._document.ancestors(element, "test-suite", "test-run", "test-results"))

    def end_suite(self, element: Element, place: str, *, failed: bool) -> None:
        is_explained = element in self._explained or element.get(CUT_OFF)
        self._explained.discard(element)
        if failed and not is_explained:
            entry = described(TestResult("(suite)", Status.ERROR, place), element)
            entry.message = entry.message or "The suite is reported as failed, but none of its tests is."
            self.add(entry, element)


def described(test: TestResult, element: Element) -> TestResult:
    """With the failure or the reason, and the properties, of a `test-case` or `test-suite`."""
    if not len(element):
        return test
    test.message = (text_at(element, "failure/message") or text_at(element, "reason/message")).strip()
    test.trace = text_at(element, "failure/stack-trace")
    test.error_type = error_type_from(test.message) if test.status in FAILING else ""
    pairs = [pair for pair in named_values(element, "properties/property") if not pair[0].startswith("_")]
    categories = [category.get("name", "") for category in element.iterfind("categories/category")]
    test.tags = (*categories, *(value for name, value in pairs if name == "Category"))
    test.description = next((value for name, value in pairs if name == "Description"), test.description)
    test.properties = as_properties([pair for pair in pairs if pair[0] not in ("Category", "Description")])
    return test
