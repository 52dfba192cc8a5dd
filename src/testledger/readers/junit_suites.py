"""Where a JUnit test case belongs. Each runner uses `classname` and the suite's `name` in its own way."""

import re

from testledger.readers.values import relative_path
from testledger.readers.xml_document import Element

# Names of the runner or of nothing, which would put every test in one module.
_MEANINGLESS = {"", "pytest", "rspec", "Mocha Tests", "Root Suite", "undefined", "(empty)", "CLI Arguments"}
_SOURCE_FILE = r"[^\n]*\.(?:[cm]?[jt]sx?|py|rb|php|bats|feature|exs|dart|lua|ps1)"
_TIME_SUFFIX = r"-\d{14}$"


class Suite:
    """A `testsuite` or `testsuites` element, and what the cases directly inside it share."""

    def __init__(self, lineage: list[Element], first_test: int, inherited_file: str, position: int) -> None:
        root, element = lineage[0], lineage[-1]
        self.first_test = first_test
        self.name = element.get("name", "").strip()
        self.is_pytest = self.name == "pytest" or root.get("name") == "pytest tests"
        names = [_tidy(suite.get("name", "")) for suite in lineage if not suite.tag.endswith("testsuites")]
        self.path = " > ".join(name for name in names if name not in _MEANINGLESS)
        self._named_after_file = bool(re.fullmatch(_SOURCE_FILE, self.name))
        stated_file = element.get("file") or element.get("filepath") or (self.name if self._named_after_file else "")
        self.file = relative_path(stated_file) or inherited_file
        # Newman and Apidog write a suite for each request, with the request's id.
        self._is_request = element is not root and len(element.get("id", "")) == 36
        self.variant = ""
        if self._is_request and not self.name:
            self.variant = f"step {position}"
        elif self._named_after_file and root.get("id") is not None and element is not root:
            self.variant = element.get("hostname", "")  # Playwright's project. Vitest's root has no id.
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
