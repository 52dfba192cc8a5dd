"""A folder of Allure results: a file for each attempt, containers for fixtures, and attachments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from testledger.files import decode
from testledger.limits import MAX_FILE_BYTES
from testledger.model import FAILING, MASK, Attachment, Json, Run, RunInfo, Status, Step, TestResult
from testledger.model.wording import count
from testledger.readers.parsing.errors import too_large
from testledger.readers.parsing.failures import UNLIKE_JSON, add_compared_values, error_type_from, set_compared
from testledger.readers.parsing.json import parse_json
from testledger.readers.parsing.names import relative_path, stabilise, stable_name
from testledger.readers.parsing.results import (
    OUTSIDE_TESTS,
    checked_run,
    load_error,
    name_of,
    status_of,
    suite_of,
    with_attempts,
)
from testledger.readers.parsing.values import JsonObject, as_dict, as_dicts, as_text, as_texts, elapsed, parse_datetime

NAME = "allure"
IS_WHOLE_RUN = False

_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED, "skipped": Status.SKIPPED}
_SUITE_LABELS = ("parentSuite", "suite", "subSuite")
_PLUMBING_LABELS = {*_SUITE_LABELS, "tag", "host", "thread", "language", "framework", "package", "titlePath"}
_PLUMBING_LABELS |= {"testClass", "testMethod", "_fallbackTestCaseId"}
_SOURCE_FILE = r"(?:[\w@./-]{1,200}:)??([\w./-]{1,400}\.(?:[cm]?[jt]sx?|feature|rb))(?:[:# ]|$)"
_OWN_FILE = r"-(?:result|container|globals)\.json$|attachment|^(?:environment|categories|executor)\.\w+$"
_LONGEST_VARIANT_VALUE = 80


class _AllureFolder:
    def __init__(self, path: Path, label: str) -> None:
        self.label = label
        self.unreadable = 0
        self._root = path.resolve()
        self._files = sorted(path.iterdir())

    def contents(self, ending: str) -> Iterator[tuple[str, str]]:
        """The name and text of each file so named. One that cannot or may not be read is empty."""
        for file in self._files:
            # macOS leaves a "._" file beside each file that it zips or copies.
            if file.name.endswith(ending) and not file.name.startswith("._") and not file.is_dir():
                yield file.name, self._text(file)

    def _text(self, file: Path) -> str:
        try:
            if not file.is_file() or (file.is_symlink() and not file.resolve().is_relative_to(self._root)):
                return ""
            if file.stat().st_size > MAX_FILE_BYTES:
                raise too_large(f"{self.label}/{file.name}")
            return decode(file.read_bytes())
        except OSError:
            return ""

    def documents(self, ending: str) -> Iterator[JsonObject]:
        for name, content in self.contents(ending):
            parsed = parse_json(content, f"{self.label}/{name}")
            self.unreadable += parsed.cut_off or parsed.value is None
            yield as_dict(parsed.value)


def recognises(folder: Path) -> bool:
    # Other tools name a report `test-result.json` too, so the content decides.
    for name, content in _AllureFolder(folder, folder.name).contents("-result.json"):
        if re.fullmatch(r"[0-9a-f-]{36}-result\.json", name) or _is_result(as_dict(parse_json(content, name).value)):
            return True
    return False


def owns(file_name: str) -> bool:
    return bool(re.search(_OWN_FILE, file_name))


def _is_result(result: JsonObject) -> bool:
    return "name" in result and not result.keys().isdisjoint(
        ("uuid", "historyId", "fullName", "labels", "stage", "start")
    )


def read(folder: Path, label: str) -> Run:
    files = _AllureFolder(folder, label)
    results = sorted(
        (each for each in files.documents("-result.json") if "status" in each or _is_result(each)), key=_order
    )
    attempts = [_attempt(result) for result in results]
    by_uuid = {as_text(result.get("uuid")): attempt for result, attempt in zip(results, attempts, strict=True)}
    errors = _add_fixtures(list(files.documents("-container.json")), by_uuid)
    errors += [
        _error(each, OUTSIDE_TESTS, "")
        for file in files.documents("-globals.json")
        for each in as_dicts(file.get("errors"))
    ]

    histories: dict[str | int, list[TestResult]] = defaultdict(list)
    for position, (result, attempt) in enumerate(zip(results, attempts, strict=True)):
        histories[as_text(result.get("historyId")) or position].append(attempt)
    tests = [with_attempts(last, earlier) for *earlier, last in histories.values()]

    stabilise(tests)
    add_compared_values(tests)
    run = checked_run([*tests, *errors], _info(results, files), label)
    run.formats = (NAME,)
    run.properties = _environment(files) or None
    if files.unreadable:
        run.crashed = f"{label} holds {count(files.unreadable, 'file')} that could not be read in full."
    return run


def _order(result: JsonObject) -> tuple[float, float, bool, str]:
    """File names are random. Within one millisecond, a pass is the retry."""
    start, stop = (when.timestamp() if (when := parse_datetime(result.get(key))) else 0 for key in ("start", "stop"))
    return start, stop, result.get("status") == "passed", as_text(result.get("fullName")) + as_text(result.get("name"))


def _info(results: list[JsonObject], files: _AllureFolder) -> RunInfo:
    times = [when for result in results for key in ("start", "stop") if (when := parse_datetime(result.get(key)))]
    executor = next((as_dict(parse_json(content, name).value) for name, content in files.contents("executor.json")), {})
    return RunInfo(
        started=min(times, default=None),
        duration=(max(times) - min(times)).total_seconds() if times else None,
        build=as_text(executor.get("buildOrder")) or None,
        build_url=as_text(executor.get("buildUrl")) or None,
    )


def _environment(files: _AllureFolder) -> dict[str, Json]:
    lines = (line for _, content in files.contents("environment.properties") for line in content.splitlines())
    pairs = (re.split(r"[=:]", line, maxsplit=1) for line in lines if not line.startswith(("#", "!")))
    return {pair[0].strip(): pair[1].strip() for pair in pairs if len(pair) == 2}


def _attempt(result: JsonObject) -> TestResult:
    labels: dict[str, list[str]] = defaultdict(list)
    for each in as_dicts(result.get("labels")):
        labels[as_text(each.get("name"))] += as_texts(each.get("value"))
    details = as_dict(result, "statusDetails")
    name, full_name = name_of(result.get("name") or result.get("fullName")), as_text(result.get("fullName"))
    levels = labels.get("testClass") or [level for key in _SUITE_LABELS for level in labels.get(key, [])[:1]]
    file = _file(result)
    properties: dict[str, Json] = {
        key: ", ".join(values) for key, values in labels.items() if key not in _PLUMBING_LABELS
    }
    if links := as_texts([link.get("url") for link in as_dicts(result.get("links"))]):
        properties["links"] = "\n".join(links)
    message = as_text(details.get("message")).strip()
    test = TestResult(
        name=name,
        status=status_of(result.get("status"), _STATUSES) or Status.ERROR,
        suite=suite_of(*(levels or labels.get("feature") or [file or full_name.rpartition("#")[0]])),
        variant="" if name.endswith("]") else _variant(result),  # pytest has put the row in the name already.
        duration=_duration(result),
        started=parse_datetime(result.get("start")),
        file=file,
        message=message,
        trace=as_text(details.get("trace")),
        error_type=error_type_from(message) or error_type_from(as_text(details.get("trace"))),
        description=as_text(result.get("description")),
        tags=tuple(dict.fromkeys(labels.get("tag", []))),
        parameters=_parameters(as_dicts(result.get("parameters"))) or None,
        properties=properties or None,
        steps=tuple(map(_step, as_dicts(result.get("steps")))),
        attachments=_attachments(result),
    )
    if not re.search(UNLIKE_JSON, message):  # The JavaScript adapters write the values as JSON.
        set_compared(test, details.get("expected"), details.get("actual"))
    return test


def _file(result: JsonObject) -> str:
    if named := re.match(_SOURCE_FILE, as_text(result.get("fullName"))):
        return relative_path(named[1])
    titles = as_texts(result.get("titlePath"))
    return next(("/".join(titles[: index + 1]) for index, title in enumerate(titles) if title.endswith(".py")), "")


def _variant(result: JsonObject) -> str:
    identifying = _parameters([each for each in as_dicts(result.get("parameters")) if not each.get("excluded")])
    pairs = (f"{name}={value}" for name, value in sorted(identifying.items()) if len(value) <= _LONGEST_VARIANT_VALUE)
    return stable_name(", ".join(pairs))


def _parameters(parameters: list[JsonObject]) -> dict[str, Json]:
    """The files hold the values of masked and hidden parameters, and leave it to a report not to show them."""
    return {
        as_text(each.get("name")): MASK
        if as_text(each.get("mode")).lower() in ("masked", "hidden")
        else as_text(each.get("value"))
        for each in parameters
    }


def _duration(timed: JsonObject) -> float | None:
    return elapsed(parse_datetime(timed.get("start")), parse_datetime(timed.get("stop")))


def _attachments(owner: JsonObject) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(
            as_text(each.get("name") or each.get("source")), as_text(each.get("type")), path=as_text(each.get("source"))
        )
        for each in as_dicts(owner.get("attachments"))
    )


def _step(step: JsonObject) -> Step:
    details = as_dict(step, "statusDetails")
    return Step(
        name=as_text(step.get("name")),
        status=status_of(step.get("status"), _STATUSES) or Status.PASSED,  # One that only attaches a file has none.
        duration=_duration(step),
        message=as_text(details.get("message")).strip(),
        trace=as_text(details.get("trace")),
        parameters=_parameters(as_dicts(step.get("parameters"))) or None,
        steps=tuple(map(_step, as_dicts(step.get("steps")))),
        attachments=_attachments(step),
    )


def _add_fixtures(containers: list[JsonObject], by_uuid: dict[str, TestResult]) -> list[TestResult]:
    """Show fixtures that have something to say among their tests' steps. Returns the failures that no test shows."""
    errors = []
    for container in sorted(containers, key=_order):
        children = [by_uuid[uuid] for uuid in as_texts(container.get("children")) if uuid in by_uuid]
        before, after = (list(filter(_has_evidence, as_dicts(container.get(key)))) for key in ("befores", "afters"))
        # A fixture that many tests share is repeated only where it may explain a failure.
        for child in children if before or after else ():
            if len(children) == 1 or child.status in FAILING:
                child.steps = (*map(_step, before), *child.steps, *map(_step, after))
        if not any(child.status in FAILING or child.message.startswith("XFAIL") for child in children):
            suite = children[0].suite if children else suite_of(as_text(container.get("name")))
            errors += [
                _error(as_dict(fixture, "statusDetails"), f"{name_of(fixture.get('name'))} (fixture)", suite)
                for fixture in before + after
                if fixture.get("status") in ("failed", "broken")
            ]
    return errors


def _has_evidence(fixture: JsonObject) -> bool:
    return fixture.get("status") in ("failed", "broken") or bool(fixture.get("steps") or fixture.get("attachments"))


def _error(details: JsonObject, name: str, suite: str) -> TestResult:
    return load_error(suite, as_text(details.get("message")).strip(), as_text(details.get("trace")), name=name)
