"""A folder of Allure results: a file for each attempt, containers for fixtures, and attachments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from testledger.files import decode
from testledger.limits import MAX_FILE_BYTES
from testledger.model import FAILING, MASK, Attachment, Json, Run, RunInfo, Status, Step, TestResult
from testledger.model.wording import count
from testledger.readers.failure_text import error_type_from
from testledger.readers.json_results import OUTSIDE_TESTS, assembled, name_of, status_of, suite_of, with_attempts
from testledger.readers.json_syntax import parse_json
from testledger.readers.loose import Fields, fields, objects, text, texts
from testledger.readers.refusals import too_large
from testledger.readers.values import elapsed, moment, relative_path, stable_name

NAME = "allure"

_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED, "skipped": Status.SKIPPED}
_SUITE_LABELS = ("parentSuite", "suite", "subSuite")
_PLUMBING_LABELS = {*_SUITE_LABELS, "tag", "host", "thread", "language", "framework", "package", "titlePath"}
_PLUMBING_LABELS |= {"testClass", "testMethod", "_fallbackTestCaseId"}
_SOURCE_FILE = r"(?:[\w@./-]{1,200}:)??([\w./-]{1,400}\.(?:[cm]?[jt]sx?|feature|rb))(?:[:# ]|$)"
_LONGEST_VARIANT_VALUE = 80


class _Folder:
    def __init__(self, path: Path, label: str) -> None:
        self.label = label
        self.unreadable = 0
        self._root = path.resolve()
        self._files = sorted(path.iterdir())

    def texts(self, ending: str) -> Iterator[tuple[str, str]]:
        """The name and text of each file so named. One that cannot or may not be read is empty."""
        for file in self._files:
            # macOS leaves a "._" twin beside each file that it zips or copies.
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

    def objects(self, ending: str) -> Iterator[Fields]:
        for name, content in self.texts(ending):
            parsed = parse_json(content, f"{self.label}/{name}")
            self.unreadable += parsed.cut_off or parsed.value is None
            yield fields(parsed.value)


def recognises(folder: Path) -> bool:
    # Other tools name a report `test-result.json` too, so the content decides.
    for name, content in _Folder(folder, folder.name).texts("-result.json"):
        if re.fullmatch(r"[0-9a-f-]{36}-result\.json", name) or _is_result(fields(parse_json(content, name).value)):
            return True
    return False


def _is_result(result: Fields) -> bool:
    return "name" in result and not result.keys().isdisjoint(
        ("uuid", "historyId", "fullName", "labels", "stage", "start")
    )


def read(folder: Path, label: str) -> Run:
    files = _Folder(folder, label)
    results = sorted(
        (each for each in files.objects("-result.json") if "status" in each or _is_result(each)), key=_order
    )
    tries = [_try(result) for result in results]
    by_uuid = {text(result.get("uuid")): tried for result, tried in zip(results, tries, strict=True)}
    errors = _add_fixtures(list(files.objects("-container.json")), by_uuid)
    errors += [
        _error(each, OUTSIDE_TESTS, "")
        for file in files.objects("-globals.json")
        for each in objects(file.get("errors"))
    ]

    histories: dict[str | int, list[TestResult]] = defaultdict(list)
    for position, (result, tried) in enumerate(zip(results, tries, strict=True)):
        histories[text(result.get("historyId")) or position].append(tried)
    tests = [with_attempts(last, earlier) for *earlier, last in histories.values()]

    run = assembled([*tests, *errors], _info(results, files), label)
    run.formats = (NAME,)
    run.properties = _environment(files) or None
    if files.unreadable:
        run.crashed = f"{label} holds {count(files.unreadable, 'file')} that could not be read in full."
    return run


def _order(result: Fields) -> tuple[float, float, bool, str]:
    """File names are random. Within one millisecond, a pass is the retry."""
    start, stop = (when.timestamp() if (when := moment(result.get(key))) else 0 for key in ("start", "stop"))
    return start, stop, result.get("status") == "passed", text(result.get("fullName")) + text(result.get("name"))


def _info(results: list[Fields], files: _Folder) -> RunInfo:
    times = [when for result in results for key in ("start", "stop") if (when := moment(result.get(key)))]
    executor = next((fields(parse_json(content, name).value) for name, content in files.texts("executor.json")), {})
    return RunInfo(
        started=min(times, default=None),
        duration=(max(times) - min(times)).total_seconds() if times else None,
        build=text(executor.get("buildOrder")) or None,
        build_url=text(executor.get("buildUrl")) or None,
    )


def _environment(files: _Folder) -> dict[str, Json]:
    lines = (line for _, content in files.texts("environment.properties") for line in content.splitlines())
    pairs = (re.split(r"[=:]", line, maxsplit=1) for line in lines if not line.startswith(("#", "!")))
    return {pair[0].strip(): pair[1].strip() for pair in pairs if len(pair) == 2}


def _try(result: Fields) -> TestResult:
    labels: dict[str, list[str]] = defaultdict(list)
    for each in objects(result.get("labels")):
        labels[text(each.get("name"))] += texts(each.get("value"))
    details = fields(result, "statusDetails")
    name, full_name = name_of(result.get("name") or result.get("fullName")), text(result.get("fullName"))
    levels = labels.get("testClass") or [level for key in _SUITE_LABELS for level in labels.get(key, [])[:1]]
    file = _file(result)
    properties: dict[str, Json] = {
        key: ", ".join(values) for key, values in labels.items() if key not in _PLUMBING_LABELS
    }
    if links := texts([link.get("url") for link in objects(result.get("links"))]):
        properties["links"] = "\n".join(links)
    message = text(details.get("message")).strip()
    return TestResult(
        name=name,
        status=status_of(result.get("status"), _STATUSES) or Status.ERROR,
        suite=suite_of(*(levels or labels.get("feature") or [file or full_name.rpartition("#")[0]])),
        variant="" if name.endswith("]") else _variant(result),  # pytest has put the row in the name already.
        duration=_duration(result),
        started=moment(result.get("start")),
        file=file,
        message=message,
        trace=text(details.get("trace")),
        error_type=error_type_from(message) or error_type_from(text(details.get("trace"))),
        expected=details.get("expected"),
        actual=details.get("actual"),
        description=text(result.get("description")),
        tags=tuple(dict.fromkeys(labels.get("tag", []))),
        parameters=_parameters(objects(result.get("parameters"))) or None,
        properties=properties or None,
        steps=tuple(map(_step, objects(result.get("steps")))),
        attachments=_attachments(result),
    )


def _file(result: Fields) -> str:
    if named := re.match(_SOURCE_FILE, text(result.get("fullName"))):
        return relative_path(named[1])
    titles = texts(result.get("titlePath"))
    return next(("/".join(titles[: index + 1]) for index, title in enumerate(titles) if title.endswith(".py")), "")


def _variant(result: Fields) -> str:
    telling = _parameters([each for each in objects(result.get("parameters")) if not each.get("excluded")])
    pairs = (f"{name}={value}" for name, value in sorted(telling.items()) if len(value) <= _LONGEST_VARIANT_VALUE)
    return stable_name(", ".join(pairs))


def _parameters(parameters: list[Fields]) -> dict[str, Json]:
    """The files hold the values of masked and hidden parameters, and leave it to a report not to show them."""
    return {
        text(each.get("name")): MASK
        if text(each.get("mode")).lower() in ("masked", "hidden")
        else text(each.get("value"))
        for each in parameters
    }


def _duration(timed: Fields) -> float | None:
    return elapsed(moment(timed.get("start")), moment(timed.get("stop")))


def _attachments(owner: Fields) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(text(each.get("name") or each.get("source")), text(each.get("type")), path=text(each.get("source")))
        for each in objects(owner.get("attachments"))
    )


def _step(step: Fields) -> Step:
    details = fields(step, "statusDetails")
    return Step(
        name=text(step.get("name")),
        status=status_of(step.get("status"), _STATUSES) or Status.PASSED,  # One that only attaches a file has none.
        duration=_duration(step),
        message=text(details.get("message")).strip(),
        trace=text(details.get("trace")),
        parameters=_parameters(objects(step.get("parameters"))) or None,
        steps=tuple(map(_step, objects(step.get("steps")))),
        attachments=_attachments(step),
    )


def _add_fixtures(containers: list[Fields], by_uuid: dict[str, TestResult]) -> list[TestResult]:
    """Show fixtures that have something to say among their tests' steps. Returns the failures that no test shows."""
    errors = []
    for container in sorted(containers, key=_order):
        children = [by_uuid[uuid] for uuid in texts(container.get("children")) if uuid in by_uuid]
        before, after = (list(filter(_has_evidence, objects(container.get(key)))) for key in ("befores", "afters"))
        # A fixture that many tests share is repeated only where it may explain a failure.
        for child in children if before or after else ():
            if len(children) == 1 or child.status in FAILING:
                child.steps = (*map(_step, before), *child.steps, *map(_step, after))
        if not any(child.status in FAILING or child.message.startswith("XFAIL") for child in children):
            suite = children[0].suite if children else suite_of(text(container.get("name")))
            errors += [
                _error(fields(fixture, "statusDetails"), f"{name_of(fixture.get('name'))} (fixture)", suite)
                for fixture in before + after
                if fixture.get("status") in ("failed", "broken")
            ]
    return errors


def _has_evidence(fixture: Fields) -> bool:
    return fixture.get("status") in ("failed", "broken") or bool(fixture.get("steps") or fixture.get("attachments"))


def _error(details: Fields, name: str, suite: str) -> TestResult:
    message = text(details.get("message")).strip()
    return TestResult(
        name,
        Status.ERROR,
        suite,
        message=message,
        trace=text(details.get("trace")),
        error_type=error_type_from(message),
    )
