"""Cucumber's JSON report, as Cucumber for Java, Ruby and JavaScript, godog and behave write it."""

import re
from collections.abc import Iterator
from textwrap import dedent

from testledger.model import FAILING, Json, Run, RunInfo, Status, Step, TestResult
from testledger.readers.document import Document
from testledger.readers.failure_text import before_frames, error_type_from, paragraphs
from testledger.readers.json_results import assembled, embedded, name_of, status_of, suite_of
from testledger.readers.loose import Fields, fields, listed, objects, text, texts, whole
from testledger.readers.refusals import ENDS_INSIDE_TEST
from testledger.readers.values import moment, relative_path, seconds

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
    return isinstance(document.data, list) and any(map(_is_feature, objects(document.data)))


def _is_feature(feature: Fields) -> bool:
    """By its own keys or, since those may come last in a file that is cut off, by its first scenario."""
    keys = feature.keys()
    if keys >= {"keyword", "name", "uri"} or keys >= {"keyword", "name", "location", "tags"}:
        return True
    return any("keyword" in each and each.keys() & {"steps", "line"} for each in objects(feature.get("elements"))[:1])


def read(document: Document) -> Run:
    features = objects(document.data)
    per_second = _units_per_second(features)
    entries: list[TestResult | None] = [test for feature in features for test in _tests(feature, per_second)]
    if document.json.cut_off and entries and (last := entries[-1]) and last.status not in FAILING:
        last.status, last.message = Status.NOT_RUN, ENDS_INSIDE_TEST  # A failed step may be among the missing ones.
    started = min((test.started for test in entries if test and test.started), default=None)
    failed = any(feature.get("status") in ("failed", "error", "hook_error") for feature in features)
    return assembled(entries, RunInfo(started=started), document.label, claims_failure=failed)


def _units_per_second(features: list[Fields]) -> float:
    """Durations are nanoseconds, but seconds from behave and milliseconds from old cucumber-js."""
    steps = [
        step for each in features for element in objects(each.get("elements")) for step in objects(element.get("steps"))
    ]
    if any("step_type" in step for step in steps):
        return 1
    from_javascript = any("arguments" in step for step in steps)
    if from_javascript and all(_duration(step, _SHORTEST_RUN_IN_NANOSECONDS) < 1 for step in steps):
        return 1000
    return _NANOSECONDS


def _duration(step: Fields, per_second: float) -> float:
    try:
        return seconds(float(fields(step, "result").get("duration", 0)) / per_second) or 0
    except TypeError, ValueError, OverflowError:
        return 0


def _tests(feature: Fields, per_second: float) -> Iterator[TestResult]:
    uri = text(feature.get("uri")) or text(feature.get("location")).rpartition(":")[0]
    path = relative_path(re.sub(r"^(?:classpath:|file:(?!//))", "", uri).rpartition("../")[2])
    suite = suite_of(text(feature.get("name"))) or path
    before: list[Step] = []
    background: list[Step] = []
    for element in objects(feature.get("elements")):
        before += _hooks(element, "before", per_second)
        if element.get("type") == "background":
            # behave lists it without results, and again within each scenario.
            background += [_step(step, per_second) for step in objects(element.get("steps")) if "result" in step]
        elif element.get("type") != "scenario_outline":  # An old file's template, whose rows follow.
            own = [_step(step, per_second) for step in objects(element.get("steps"))]
            test = _test(element, [*before, *background, *own, *_hooks(element, "after", per_second)])
            test.suite, test.file = suite, path
            test.tags = tuple(dict.fromkeys(_tags(feature) + _tags(element)))
            yield test
            before, background = [], []


def _test(scenario: Fields, steps: list[Step]) -> TestResult:
    every = [each for step in steps for each in (step, *step.steps)]
    failed = [step for step in every if step.status in FAILING]
    decisive = next(iter(failed or [step for step in every if step.status is Status.SKIPPED]), None)
    status = decisive.status if decisive else Status.PASSED
    stated = status_of(scenario.get("status"), _STATUSES)  # Only behave states one, and only there do its hooks show.
    if stated and stated is not Status.PASSED and not failed:
        status = stated
    line = text(scenario.get("location")).rpartition(":")[2]
    row = re.fullmatch(r"[^;]*;[^;]*;([^;]*);(\d{1,9})", text(scenario.get("id")))
    return TestResult(
        name=name_of(scenario.get("name")),
        status=status,
        variant=f"{row[1]} row {int(row[2]) - 1}".strip() if row else "",  # The heading is row 1 of the table.
        duration=sum(step.duration or 0 for step in every),
        line=whole(scenario.get("line")) or whole(line) or None,
        started=moment(scenario.get("start_timestamp")),
        description=dedent(_lines(scenario.get("description"))).strip(),
        message=decisive.message if decisive else "",
        trace=paragraphs(step.trace for step in failed),
        error_type=error_type_from(failed[0].trace) if failed else "",
        steps=tuple(step for step in steps if not _is_idle_hook(step)),
    )


def _is_idle_hook(step: Step) -> bool:
    return step.name in _HOOKS and step.status not in FAILING and not (step.attachments or step.output)


def _hooks(owner: Fields, when: str, per_second: float) -> list[Step]:
    return [_step({**hook, "keyword": when.title()}, per_second) for hook in objects(owner.get(when))]


def _step(step: Fields, per_second: float) -> Step:
    result = fields(step, "result")
    name = f"{text(step.get('keyword')).strip()} {text(step.get('name'))}".strip()
    word, trace = text(result.get("status")).lower(), _lines(result.get("error_message"))
    attachments = [
        embedded(
            text(each.get("name")) or "attachment",
            text(each.get("mime_type") or fields(each, "media").get("type")),
            text(each.get("data")),
        )
        for each in objects(step.get("embeddings"))
    ]
    status = status_of(word, _STATUSES) or (Status.PASSED if name in _HOOKS else Status.SKIPPED)
    reason = _REASONS.get(word) or ("Failed" if status in FAILING else "")
    hooks = _hooks(step, "before", per_second) + _hooks(step, "after", per_second)
    return Step(
        name=name,
        status=status,
        duration=_duration(step, per_second),
        message=before_frames(trace) or (reason and f"{reason}: {name}"),
        trace=trace,
        output="\n".join(texts(step.get("output")) + [log.text for log in attachments if log.media_type == _LOG]),
        parameters=_arguments(step) or None,
        steps=tuple(hook for hook in hooks if not _is_idle_hook(hook)),
        attachments=tuple(each for each in attachments if each.media_type != _LOG),
    )


def _arguments(step: Fields) -> dict[str, Json]:
    """A step's doc string and data table, which each implementation keeps under other keys."""
    holder = {**step, **next(iter(objects(step.get("arguments"))), {})}
    found: dict[str, Json] = {}
    if content := _lines(holder.get("content") or holder.get("text") or fields(holder, "doc_string").get("value")):
        found["text"] = content
    rows = [row.get("cells") for row in objects(holder.get("rows"))]
    if (table := fields(holder, "table")) and isinstance(table.get("rows"), list):
        rows = [table.get("headings"), *table["rows"]]
    if cells := [list(map(text, row)) for row in rows if isinstance(row, list)]:
        found["table"] = "\n".join(f"| {' | '.join(row)} |" for row in cells)
    return found


def _tags(owner: Fields) -> list[str]:
    names = (fields(tag).get("name", tag) for tag in listed(owner.get("tags")))
    return [text(name).removeprefix("@") for name in names]


def _lines(value: object) -> str:
    return "\n".join(texts(value))
