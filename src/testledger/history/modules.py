"""Which module a test belongs to. The settings and the run decide, so other runs never change it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

from testledger.history.model import TestInfo
from testledger.model import TestResult
from testledger.settings.schema import ModuleRule

UNGROUPED = "Other"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TEST_ROOTS = _words("test tests __tests__ spec specs e2e cypress features testing unittests integrationtests")
_ROOTS = _TEST_ROOTS | {"src", "source"}
_WORKSPACES = _words("packages apps libs services crates plugins projects")
_PROJECT_TOPS = _ROOTS | _WORKSPACES
_CONVENTIONAL = _PROJECT_TOPS | _words(
    ". .. lib app main java kotlin scala groovy resources unit integration functional acceptance feature it "
    "internal pkg cmd modules suites testcases flows playwright robot root elixir"
)
_DOMAINS = _words("com org net io dev edu gov co de fr uk nl ch no se fi dk it es pl cz at be ca au br jp cn ru in eu")
_HOSTS = _words("github gitlab bitbucket co com org gov ac")
_LAYERS = _words(
    "api application client common config controller controllers core dao domain dto entity handler impl "
    "infrastructure model models repository rest service ui util utils web"
)
_EXTENSIONS = _words(
    "py js jsx ts tsx mjs cjs mts cts vue rb go rs php java kt scala groovy cs fs swift dart ex exs c cc cpp cxx "
    "feature robot md t bats sh ps1 lua dll"
)
_TEST_AFFIX = r"^(?:[Tt]ests?[_ -]|Test(?=[A-Z]))|(?:[._ -](?i:tests?|specs?|cy|e2e)|Tests?|TestCase|Specs?|IT)+$"
_FILLERS = _CONVENTIONAL | _words("should can the when does has check checks verify")
_PREFIXED_NAME = r"([^\W\d][\w+-]*)(?::|\.(?=\w{3,}(?:\W|$)))(?=\S)"
_LONGEST_PATH = 500
_MANY = 30


class Modules:
    def __init__(self, rules: Sequence[ModuleRule] = ()) -> None:
        self._naming = [(rule.match, rule.name) for rule in rules if rule.name]

    def of(self, test: TestResult) -> str:
        return self._stated(test) or default_module(test.name, test.suite, test.file)

    def grouped(self, tests: Sequence[TestResult]) -> dict[str, list[TestResult]]:
        """Neighbours from one place share a module unless their names matter, so one of them is asked for all."""
        found: dict[str, list[TestResult]] = defaultdict(list)
        if self._naming:
            for test in tests:
                found[self.of(test)].append(test)
        elif "::" in "\n".join(map(attrgetter("name"), tests)) or not all(map(attrgetter("suite"), tests)):
            for test in tests:
                found[test.module or default_module(test.name, test.suite, test.file)].append(test)
        else:
            for (suite, file, module), neighbours in groupby(tests, attrgetter("suite", "file", "module")):
                alike = list(neighbours)
                found[module or default_module(alike[0].name, suite, file)] += alike
        return self._with_useful_sizes(dict(found))

    def _stated(self, test: TestResult) -> str:
        return next((name for pattern, name in self._naming if matches(test, pattern)), test.module)

    def _with_useful_sizes(self, found: dict[str, list[TestResult]]) -> dict[str, list[TestResult]]:
        """Where most tests would be alone in a module, or in none, those whose names begin alike share one."""
        alone = [name for name, tests in found.items() if len(tests) == 1 and not self._stated(tests[0])]
        is_usual = len(alone) > max(_MANY, sum(map(len, found.values())) / 2)
        loose = [(name, found.pop(name)[0]) for name in alone] if is_usual else []
        if len(found.get(UNGROUPED, ())) > _MANY:
            loose += [(test.name, test) for test in found.pop(UNGROUPED)]
        words = [_first_word(name) for name, _ in loose]
        uses = Counter(words)
        for word, (_, test) in zip(words, loose, strict=True):
            found.setdefault(word if uses[word] > 1 else UNGROUPED, []).append(test)
        return found


def matches(test: TestResult | TestInfo, pattern: str) -> bool:
    """Whether the glob matches the test's file, suite or id."""
    return any(fnmatchcase(text, pattern) for text in (test.file.replace("\\", "/"), test.suite, test.id) if text)


@lru_cache(maxsize=50_000)
def default_module(name: str, suite: str, file: str) -> str:
    # Rust runners give the crate as the suite and the module path in the name.
    if "::" in name and (inner := _rust_module(name)):
        return inner
    # CTest gives only a name, such as `Solver:sparse`, and may repeat it as the class.
    if suite in ("", name) and not file:
        prefixed = re.match(_PREFIXED_NAME, name)
        if prefixed and prefixed[1].lower() not in _CONVENTIONAL:
            return _stem(prefixed[1])
    return _default(suite, file)


@lru_cache(maxsize=50_000)
def _first_word(name: str) -> str:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", _stem(name))
    return next((word for word in words if len(word) > 2 and word.lower() not in _FILLERS), UNGROUPED)


@lru_cache(maxsize=50_000)
def _default(suite: str, file: str) -> str:
    suite, file = suite[:_LONGEST_PATH], file[-_LONGEST_PATH:].replace("\\", "/")
    levels = [level.strip() for level in re.split(" [>/›] ", suite)]
    if file.endswith((".robot", ".html", ".txt")) and len(levels) > 1:
        levels, file = levels[1:], ""  # Robot's top suite is the folder that was run.
    for level in levels:
        if _is_path(level):
            return _from_path(file if file.endswith(level) else level)
        # Among nested titles, one with dots is more likely a host or a method than a class.
        if len(levels) > 1 and "/" in file:
            continue
        if re.fullmatch(r"[^\W\d][\w$+-]*(?:(?:\.|::|\\)[\w$+`-]+)+(?:[(\[<].*)?", level):
            return _from_qualified_name(re.split(r"\.|::|\\", re.split(r"[(\[<$+`]", level)[0]))
    # A describe title says more than a file's bare name, and less than its folders.
    if "/" in file or (file and not suite):
        return _from_path(file)
    return next(map(_stem, _distinctive(levels)), levels[-1] or UNGROUPED)


def _is_path(text: str) -> bool:
    stem, _, extension = text.rpartition(".")
    if stem and extension in _EXTENSIONS:
        return "/" in text or "\\" in text or " " not in text
    return "/" in text[1:] and " " not in text


def _from_path(path: str) -> str:
    *folders, file = path.replace("\\", "/").rstrip("/").split("/")
    stem, _, extension = file.rpartition(".")
    if extension not in _EXTENSIONS or not stem:
        return _from_import_path([*folders, file])
    if folders and (not folders[0] or folders[0].endswith(":")):
        # What lies above the project differs between machines.
        inside = next((at for at, folder in enumerate(folders) if folder.lower() in _PROJECT_TOPS), None)
        folders = [] if inside is None else folders[inside:]
    for at, folder in enumerate(folders[:-1]):
        if folder in _DOMAINS and folders[at - 1] in ("java", "kotlin", "scala", "groovy"):
            return _from_java_package(folders[at:], stem)
    if len(folders) > 1 and folders[0] in _WORKSPACES:
        return folders[1]
    return _from_folders(folders, stem)


def _from_import_path(parts: list[str]) -> str:
    """Go's `github.com/acme/shop/internal/billing`, or `shop/billing`."""
    parts = [part for part in parts if not re.fullmatch(r"v\d+", part)] or parts
    if "." in parts[0]:
        inside = parts[3:] if parts[0].startswith(("github.", "gitlab.", "bitbucket.", "golang.")) else parts[2:]
    else:
        inside = parts[1:]
    return next(iter(_distinctive(inside)), parts[-1] or UNGROUPED)


def _from_qualified_name(parts: list[str]) -> str:
    *packages, last = parts
    if packages[0] in _DOMAINS:
        end = next((at for at, part in enumerate(parts) if part[:1].isupper()), len(parts))
        return _from_java_package(parts[:end], parts[min(end, len(parts) - 1)])
    if packages[0][0].isupper():
        return _from_namespace(packages, last)
    # In Python a test file follows its folders, and classes follow the file.
    files = (at for at, part in enumerate(parts) if part.startswith("test_") or part.endswith("_test"))
    end = next(files, len(packages))
    return _from_folders(parts[:end], parts[end])


def _from_java_package(packages: list[str], class_name: str) -> str:
    past_owner = packages[3:] if len(packages) > 1 and packages[1] in _HOSTS else packages[2:]
    inside = _distinctive(past_owner)
    # Of `shop.billing` the first is the product; of `billing.service` the second is only a layer.
    return next((part for part in inside[1:] if part not in _LAYERS), inside[0] if inside else _stem(class_name))


def _from_namespace(namespaces: list[str], class_name: str) -> str:
    """`Shop.Tests.Billing`, `Acme.Billing.Tests` or `Acme.Billing`, in .NET, PHP and Ruby."""
    root = next((at for at, part in enumerate(namespaces) if part.endswith(("Tests", "Test", "Specs"))), None)
    if root is not None and (below := _distinctive(namespaces[root + 1 :])):
        return _stem(below[0])
    above = _distinctive(namespaces if root is None else namespaces[: root + 1])
    return _stem(above[-1] if len(above) > 1 else class_name)


def _from_folders(folders: list[str], stem: str) -> str:
    root = next((at for at, folder in enumerate(folders) if folder.lower() in _ROOTS), -1)
    if below := _distinctive(folders[root + 1 :]):
        return _stem(below[0])
    # Tests kept beside their code, as in `billing/tests/test_tax.py`.
    above = _distinctive(folders[: max(root, 0)])
    return above[-1] if above else _stem(stem)


def _rust_module(name: str) -> str | None:
    *path, _ = name.split("::")
    return (
        next(iter(_distinctive(path)), None) if all(part.isidentifier() and part.islower() for part in path) else None
    )


def _distinctive(parts: Sequence[str]) -> list[str]:
    return [part for part in parts if part and part.lower() not in _CONVENTIONAL]


def _stem(name: str) -> str:
    return re.sub(_TEST_AFFIX, "", name) or name or UNGROUPED
