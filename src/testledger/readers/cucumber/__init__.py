"""Cucumber's JSON report, as Cucumber for Java, Ruby and JavaScript, godog and behave write it.

The reader of Cucumber messages builds its tests with the same functions.
"""

import re
from collections.abc import Iterator, Sequence
from textwrap import dedent

from testledger.model import FAILING, Attachment, Json, Run, RunInfo, Status, Step, TestResult
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.errors import ENDS_INSIDE_TEST
from testledger.readers.parsing.failures import before_frames, error_type_from, paragraphs
from testledger.readers.parsing.names import relative_path, stable_name
from testledger.readers.parsing.results import checked_run, embedded_attachment, name_of, status_of, suite_of
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_list,
    as_text,
    as_texts,
    parse_datetime,
    parse_seconds,
)

NAME = "cucumber"

_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED}
_STATUSES |= dict.fromkeys(("skipped", "pending", "pending_warn", "untested", "unused"), Status.SKIPPED)
_REASONS = {
    "undefined": "No step definition matches",
    "ambiguous": "Several step definitions match",
    "pending": "Pending",
}
_HOOKS = ("Before", "After")
_LOG = "text/x.cucumber.log+plain"
_NANOSECONDS = 1e9
_SHORTEST_RUN_IN_NANOSECONDS = 100_000


def recognises(document: Document) -> bool:
    if document.data == []:  # A run without features says nothing else about itself.
        return "cucumber" in document.path.name.lower()
    return isinstance(document.data, list) and any(map(_is_feature, as_dicts(document.data)))


def _is_feature(feature: JsonObject) -> bool:
    """By its own keys or, since those may come last in a file that is cut off, by its first scenario."""
    keys = feature.keys()
    if keys >= {"keyword", "name", "uri"} or keys >= {"keyword", "name", "location", "tags"}:
        return True
    return any("keyword" in each and each.keys() & {"steps", "line"} for each in as_dicts(feature.get("elements"))[:1])


def read(document: Document) -> Run:
    features = as_dicts(document.data)
    per_second = _units_per_second(features)
    entries: list[TestResult | None] = [test for feature in features for test in _tests(feature, per_second)]
    if document.json.cut_off and entries and (last := entries[-1]) and last.status not in FAILING:
        last.status, last.message = Status.NOT_RUN, ENDS_INSIDE_TEST  # A failed step may be among the missing ones.
    started = min((test.started for test in entries if test and test.started), default=None)
    failed = any(feature.get("status") in ("failed", "error", "hook_error") for feature in features)
    run = checked_run(entries, RunInfo(started=started), document.label, claims_failure=failed)
    run.stopped_early = skips_the_rest(run.tests)
    return run


def skips_the_rest(tests: list[TestResult]) -> bool:
    """With --fail-fast, every step after the first failed scenario is skipped."""
    tests = [test for test in tests if not test.load_error]
    failed = [position for position, test in enumerate(tests) if test.status in FAILING]
    rest = tests[failed[-1] + 1 :] if failed else []
    return bool(rest) and all(test.steps and all(map(_was_not_reached, test.steps)) for test in rest)


def _was_not_reached(step: Step) -> bool:
    return step.status is Status.SKIPPED and not step.message


def feature_path(uri: str) -> str:
    return relative_path(re.sub(r"^(?:classpath:|file:(?!//))", "", uri).rpartition("../")[2])


def identify_row(test: TestResult, steps: list[Step]) -> None:
    """An outline's row is known by its steps. Its number and its line change when another row is added or left out."""
    name = re.sub(r" -- @\d+\.\d+ ?.*", "", test.name)  # behave adds the row's number.
    test.id = f"{test.suite}::{name} [{stable_name('; '.join(step.name for step in steps))}]"
    test.qualifier = test.variant or f"line {test.line}"
    test.variant = test.qualifier if name == test.name else ""


def _is_row(scenario: JsonObject) -> bool:
    """In any language: a row's line is in its table, below its steps."""
    last_line = next((as_int(step["line"]) for step in as_dicts(scenario.get("steps"))[::-1] if "line" in step), 0)
    is_below_its_steps = 0 < last_line < as_int(scenario.get("line"))
    return is_below_its_steps or scenario.get("keyword") in ("Scenario Outline", "Scenario Template")


def _units_per_second(features: list[JsonObject]) -> float:
    """Durations are nanoseconds, but seconds from behave and milliseconds from old cucumber-js."""
    steps = [
        step
        for each in features
        for element in as_dicts(each.get("elements"))
        for step in as_dicts(element.get("steps"))
    ]
    if any("step_type" in step for step in steps):
        return 1
    from_javascript = any("arguments" in step for step in steps)
    if from_javascript and all(_duration(step, _SHORTEST_RUN_IN_NANOSECONDS) < 1 for step in steps):
        return 1000
    return _NANOSECONDS


def _duration(step: JsonObject, per_second: float) -> float:
    try:
        return parse_seconds(float(as_dict(step, "result").get("duration", 0)) / per_second) or 0
    except TypeError, ValueError, OverflowError:
        return 0


def _tests(feature: JsonObject, per_second: float) -> Iterator[TestResult]:
    uri = as_text(feature.get("uri")) or as_text(feature.get("location")).rpartition(":")[0]
    path = feature_path(uri)
    suite = suite_of(as_text(feature.get("name"))) or path
    before: list[Step] = []
    background: list[Step] = []
    for element in as_dicts(feature.get("elements")):
        before += _hooks(element, "before", per_second)
        if element.get("type") == "background":
            # behave lists it without results, and again within each scenario.
            background += [step_result(step, per_second) for step in as_dicts(element.get("steps")) if "result" in step]
        elif element.get("type") != "scenario_outline":  # An old file's template, whose rows follow.
            own = [step_result(step, per_second) for step in as_dicts(element.get("steps"))]
            test = scenario_result(element, [*before, *background, *own, *_hooks(element, "after", per_second)])
            test.suite, test.file = suite, path
            test.tags = tuple(dict.fromkeys(_tags(feature) + _tags(element)))
            if test.variant or _is_row(element):
                identify_row(test, [step for step in own if step.name not in _HOOKS])
            yield test
            before, background = [], []


def scenario_result(scenario: JsonObject, steps: list[Step]) -> TestResult:
    every = [each for step in steps for each in (step, *step.steps)]
    failed = [step for step in every if step.status in FAILING]
    decisive = next(iter(failed or [step for step in every if step.status is Status.SKIPPED]), None)
    status = decisive.status if decisive else Status.PASSED
    stated = status_of(scenario.get("status"), _STATUSES)  # Only behave states one, and only there do its hooks show.
    if stated and stated is not Status.PASSED and not failed:
        status = stated
    line = as_text(scenario.get("location")).rpartition(":")[2]
    row = re.fullmatch(r"[^;]*;[^;]*;([^;]*);(\d{1,9})", as_text(scenario.get("id")))
    return TestResult(
        name=name_of(scenario.get("name")),
        status=status,
        variant=f"{row[1]} row {int(row[2]) - 1}".strip() if row else "",  # The heading is row 1 of the table.
        duration=sum(step.duration or 0 for step in every),
        line=as_int(scenario.get("line")) or as_int(line) or None,
        started=parse_datetime(scenario.get("start_timestamp")),
        description=dedent(_lines(scenario.get("description"))).strip(),
        message=decisive.message if decisive else "",
        trace=paragraphs(step.trace for step in failed),
        error_type=error_type_from(failed[0].trace) if failed else "",
        steps=tuple(step for step in steps if not _is_idle_hook(step)),
    )


def _is_idle_hook(step: Step) -> bool:
    return step.name in _HOOKS and step.status not in FAILING and not (step.attachments or step.output)


def _hooks(owner: JsonObject, when: str, per_second: float) -> list[Step]:
    return [step_result({**hook, "keyword": when.title()}, per_second) for hook in as_dicts(owner.get(when))]


def step_result(step: JsonObject, per_second: float, attached: Sequence[Attachment] = ()) -> Step:
    result = as_dict(step, "result")
    name = f"{as_text(step.get('keyword')).strip()} {as_text(step.get('name'))}".strip()
    word, trace = as_text(result.get("status")).lower(), _lines(result.get("error_message"))
    attachments = [
        embedded_attachment(
            as_text(each.get("name")) or "attachment",
            as_text(each.get("mime_type") or as_dict(each, "media").get("type")),
            as_text(each.get("data")),
        )
        for each in as_dicts(step.get("embeddings"))
    ]
    attachments += attached
    status = status_of(word, _STATUSES) or (Status.PASSED if name in _HOOKS else Status.SKIPPED)
    reason = _REASONS.get(word) or ("Failed" if status in FAILING else "")
    hooks = _hooks(step, "before", per_second) + _hooks(step, "after", per_second)
    return Step(
        name=name,
        status=status,
        duration=_duration(step, per_second),
        message=before_frames(trace) or (reason and f"{reason}: {name}"),
        trace=trace,
        output="\n".join(as_texts(step.get("output")) + [log.text for log in attachments if log.media_type == _LOG]),
        parameters=_arguments(step) or None,
        steps=tuple(hook for hook in hooks if not _is_idle_hook(hook)),
        attachments=tuple(each for each in attachments if each.media_type != _LOG),
    )


def _arguments(step: JsonObject) -> dict[str, Json]:
    """A step's doc string and data table, which each implementation keeps under other keys."""
    holder = {**step, **next(iter(as_dicts(step.get("arguments"))), {})}
    found: dict[str, Json] = {}
    if content := _lines(holder.get("content") or holder.get("text") or as_dict(holder, "doc_string").get("value")):
        found["text"] = content
    rows = [row.get("cells") for row in as_dicts(holder.get("rows"))]
    if (table := as_dict(holder, "table")) and isinstance(table.get("rows"), list):
        rows = [table.get("headings"), *table["rows"]]
    if cells := [list(map(as_text, row)) for row in rows if isinstance(row, list)]:
        found["table"] = "\n".join(f"| {' | '.join(row)} |" for row in cells)
    return found


def _tags(owner: JsonObject) -> list[str]:
    names = (as_dict(tag).get("name", tag) for tag in as_list(owner.get("tags")))
    return [as_text(name).removeprefix("@") for name in names]


def _lines(value: object) -> str:
    return "\n".join(as_texts(value))
