"""The masking stage: first by the keys of structured data, then by rules over text, then by known value."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from msgspec import Struct

from testledger.masking import related_fields, value_spans, values, walk
from testledger.masking.keys import CERTAIN, Keys
from testledger.masking.matches import ValueSpan
from testledger.masking.regex import compile_re, to_bytes
from testledger.masking.structured import DataMasker
from testledger.masking.text import MaskedText, Scanner, StreamMasker, TextSet, shortening_notice
from testledger.masking.walk import facts_in
from testledger.model import MaskedRun, Run, RunInfo, Step, TestResult
from testledger.model.ids import assign_run_id, assign_test_ids, default_test_id, digest
from testledger.model.wording import count
from testledger.progress import SILENT, Progress
from testledger.settings.schema import MaskingSettings
lazy from testledger.masking.known_values import KnownValueMatcher, is_searchable, secrets_within

_HOLDS_DATA = frozenset({"body", "expected", "actual"})  # Even as text, which may be JSON.
_MOST_PASSES = 4
_SHORTEST_DECLARED = 3  # A multi-line secret may have a line such as `}`, which is everywhere.
_UNSTABLE_IDS = (
    "The name of {} holds a parameter that only the failure shows to be secret. It is masked here, but not in a run "
    "where the test passes, which gives the test another id. Name such cases with `pytest.param(…, id=…)`."
)


class Masker:
    def __init__(self, settings: MaskingSettings, environ: Mapping[str, str] = os.environ) -> None:
        self._settings = settings
        self._environ = environ
        self._allowed = frozenset(map(to_bytes, settings.allow))
        self._keys = Keys(settings.keys, settings.allow)
        self._scanner = Scanner(self._keys, settings.patterns)
        self._declared: frozenset[bytes] = frozenset()
        self._last_matcher: KnownValueMatcher | None = None

    def add_secret(self, value: str) -> None:
        """Mask this value from now on, whatever it looks like: in texts, in runs and in streams already begun."""
        whole = to_bytes(value).strip()
        parts = {whole, *map(bytes.strip, _lines_of(whole))}
        self._declared |= {part for part in parts if len(part) >= _SHORTEST_DECLARED} | secrets_within(whole)

    def mask(self, run: Run, progress: Progress = SILENT) -> MaskedRun:
        """Mask the run in place, shorten over-long text, and assign versions and ids."""
        for sentence in self._mask(run).sentences():
            progress.detail(sentence)
        assign_run_id(run)
        return MaskedRun(run)

    def remask(self, run: MaskedRun) -> MaskedRun | None:
        """Apply today's rules to a stored run, in place. None if they change nothing. The run's id stays."""
        run_id, run.info.id = run.info.id, ""
        counts = self._mask(run)
        run.info.id = run_id
        return run if counts.masks or counts.shortened else None

    def mask_text(self, text: str) -> str:
        """Mask one text with no run around it."""
        return self._together([text], self._matcher)[0]

    def stream(self) -> Callable[[str], str]:
        """Masks a command's output piece by piece, each in the light of those before it."""
        return StreamMasker(self._scanner, self._allowed, self._matcher).masked

    def flow_version(self, test: TestResult) -> str:
        """A digest of a flow as its author wrote it, which a changed secret does not change.

        To compare it with a stored version, give the flow that version: it names the lines to leave out.
        """
        return _flow_version(self._together(_flow_text(test), self._own_matcher), _lines_left_out(test.version))

    def _together(
        self, strings: Sequence[str], matcher_of: Callable[[set[bytes]], KnownValueMatcher | None]
    ) -> list[str]:
        texts = TextSet(self._scanner, self._allowed, [strings])
        changes = texts.changes(matcher_of(texts.secrets()))
        return [changes[text].text if text in changes else text for text in strings]

    def _mask(self, run: Run) -> MaskCounts:
        counts = MaskCounts(run)
        versioned = [
            (test, _flow_text(test), _lines_left_out(test.version))
            for test in filter(attrgetter("steps"), run.tests)
            if _has_source(test.steps)
        ]
        for flow, _, _ in versioned:
            flow.version = None
        numbered = _take_derived_ids(run.tests)
        pending = run
        # A mask inside a key or a value can change how the keys judge it, so those tests are looked at again.
        for _ in range(_MOST_PASSES):
            changed = self._pass(pending, counts)
            if not changed:
                break
            pending = run if None in changed else Run([test for at, test in enumerate(run.tests) if at in changed])
        run.masked += counts.masks.total()
        if counts.shortened:
            run.notices += (shortening_notice(counts.shortened),)
        if counts.unstable_ids:
            run.notices += (_UNSTABLE_IDS.format(count(counts.unstable_ids, "test")),)
        for flow, written, left_out in versioned:
            in_run = _flow_text(flow)
            alone = written if written == in_run else self._together(written, self._own_matcher)
            flow.version = _flow_version(alone, left_out | _lines_changed(alone, in_run))
        for test, number in numbered:
            test.id = default_test_id(test) + number
        assign_test_ids(run.tests)
        return counts

    def _pass(self, run: Run, counts: MaskCounts) -> set[int | None]:
        """Returns the tests in which a mask may have changed how another field reads."""
        columns = list(walk.columns([run]))
        data = DataMasker(self._keys, self._allowed)
        if any(column.field == "subject" and any(map(self._keys.hides_data, column.values)) for column in columns):
            for test in run.tests:
                for owner, field in related_fields.mask_checks(test, self._keys, data):
                    counts.add(owner, field, ["check on a secret field"])
            columns = list(walk.columns([run]))
        calls = related_fields.calls(columns, self._keys)
        if self._mask_calls(calls, data.secrets, counts):
            columns = list(walk.columns([run]))
        groups = [_strings(column, data, counts) for column in columns]
        texts = TextSet(self._scanner, self._allowed, groups)
        changes = texts.changes(self._matcher(texts.secrets() | data.secrets, run.tests))
        if changes:
            renamed = (test.name for test in run.tests if test.name in changes)
            counts.unstable_ids += _ids_known_by_failing(texts, columns, renamed, self._from_variables | data.secrets)
        changed: set[int | None] = set()
        in_calls = {id(fact) for facts in calls.values() for fact in facts}
        for column, strings in zip(columns, groups, strict=True):
            if changes and not changes.keys().isdisjoint(strings):
                owners = _apply(changes, column, counts)
                if not _holds_data(column) and column.field != "subject":
                    owners = [owner for owner in owners if id(owner) in in_calls]
                changed.update(map(counts.test_of, owners))
        return changed

    def _mask_calls(
        self, calls: Mapping[str, list[related_fields.NamedFact]], secrets: set[bytes], counts: MaskCounts
    ) -> bool:
        """Add to `secrets` what the names of steps and tests give away. Returns whether any field changed."""
        texts = TextSet(self._scanner, self._allowed, [list(calls)])
        before = counts.masks.total()
        for call, facts in calls.items():
            found = texts.secrets_in(call) - self._allowed
            if isinstance(facts[0], TestResult):
                found.update(related_fields.compared_in_test(call, self._keys))
            else:
                found.update(related_fields.logged_variables(call, self._keys))
            secrets |= found
            if short := [secret for secret in found if not is_searchable(secret) and not values.is_common(secret)]:
                for fact in facts:
                    for owner, field in related_fields.mask_in_call(fact, short):
                        counts.add(owner, field, ["argument"])
        return counts.masks.total() > before

    def _matcher(self, found: set[bytes], tests: Sequence[TestResult] = ()) -> KnownValueMatcher | None:
        secrets = self._searchable(found)
        secrets -= _words_in_names(secrets, tests) | _phrases_in_names(secrets, tests)
        secrets |= self._from_variables | self._declared
        if not secrets:
            return None
        if not self._last_matcher or self._last_matcher.secrets != secrets:
            self._last_matcher = KnownValueMatcher(secrets)
        return self._last_matcher

    def _own_matcher(self, found: set[bytes]) -> KnownValueMatcher | None:
        """Without the variables, which differ from one machine to the next."""
        return KnownValueMatcher(secrets) if (secrets := self._searchable(found)) else None

    def _searchable(self, found: set[bytes]) -> set[bytes]:
        return {secret for value in found - self._allowed for secret in secrets_within(value)} - self._allowed

    @cached_property
    def _from_variables(self) -> set[bytes]:
        found: set[bytes] = set()
        for name, text in self._environ.items():
            value = to_bytes(text)
            if len(value) < 6 or name in self._settings.allow or name in ("PWD", "OLDPWD"):
                continue
            kind = self._keys.kind(name)
            if name in self._settings.variables or kind in CERTAIN:
                found.update((value, *_lines_of(value)))
            if kind:
                found.update(
                    value[start:end] for start, end, _ in value_spans.secrets_in(value, ValueSpan(0, len(value)), kind)
                )
            if b"://" in value or b";" in value or b"\n" in value:
                found.update(match.secret for match in self._scanner.matches(value))
        return self._searchable(found)


def _lines_of(value: bytes) -> Iterable[bytes]:
    """A value may be printed a line at a time. The lines around a key are the same for every key."""
    return (line for line in value.splitlines() if not line.startswith(b"-----"))


def _take_derived_ids(tests: Sequence[TestResult]) -> list[tuple[TestResult, str]]:
    """Empty the ids that only repeat a test's names, and return the ` #2` that each ended in.

    They follow the masked names. Read as text, the joins between the names could look like a key and its value.
    """
    taken = []
    for test in filter(attrgetter("id"), tests):
        number = test.id.removeprefix(default_test_id(test))
        if not number or (number != test.id and re.fullmatch(r"(?: #\d+)+", number)):
            taken.append((test, number))
            test.id = ""
    return taken


def _strings(column: walk.FieldColumn, data: DataMasker, counts: MaskCounts) -> list[str]:
    """The column's strings, once structured values have been masked by their keys."""
    if not _holds_data(column):
        return column.values
    strings: list[str] = []
    for owner, value in zip(column.owners, column.values, strict=True):
        masked = (
            value if column.field == "tags" else data.masked(value, is_compared=column.field in ("expected", "actual"))
        )
        if data.hidden:
            setattr(owner, column.field, masked)
            counts.add(owner, column.field, ["key in data"] * len(data.hidden))
            data.hidden.clear()
        walk.strings_in(masked, strings)
    return strings


def _holds_data(column: walk.FieldColumn) -> bool:
    return not column.is_text or column.field in _HOLDS_DATA


def _apply(changes: Mapping[str, MaskedText], column: walk.FieldColumn, counts: MaskCounts) -> list[Struct]:
    """Returns the facts that changed."""
    changed: list[Struct] = []

    def rewrite(text: str) -> str:
        if not (masked := changes.get(text)):
            return text
        counts.add(owner, column.field, masked.rules)
        counts.shortened += masked.was_shortened
        changed.append(owner)
        return masked.text

    for owner in column.owners:
        setattr(owner, column.field, walk.rewritten(getattr(owner, column.field), rewrite))
    return changed


def _words_in_names(secrets: set[bytes], tests: Sequence[TestResult]) -> set[bytes]:
    """Plain words that occur in the names of tests. Masking them there would split those tests' history."""
    words = {secret for secret in secrets if len(secret) <= 12 and values.is_plain_word(secret)}
    if not words:
        return words
    names = to_bytes(" ".join(f"{test.suite} {test.file} {test.name.partition('[')[0]}" for test in tests))
    in_identifier = compile_re(rb"(?<=\w[_./])[A-Za-z]++|\b[A-Za-z]++(?=[_./]\w)|(?<=[a-z])[A-Z][a-z]++")
    return words.intersection(in_identifier.findall(names))


def _ids_known_by_failing(
    texts: TextSet, columns: Sequence[walk.FieldColumn], renamed: Iterable[str], settled: Collection[bytes]
) -> int:
    """How many of these names have a parameter that only a failure's message or trace shows to be secret."""
    parameters = [to_bytes(name.partition("[")[2]) for name in renamed if "[" in name and not texts.secrets_in(name)]
    if not parameters:
        return 0
    failures = {text for column in columns if column.field in ("message", "trace") for text in column.values}
    secrets = texts.secrets().difference(texts.secrets(besides=failures), settled)
    return sum(any(secret in listed for secret in secrets) for listed in parameters)


def _phrases_in_names(secrets: set[bytes], tests: Sequence[TestResult]) -> set[bytes]:
    """The same for several common words: `password="wrong_password"` must not rename `test_wrong_password`."""
    phrases = set(filter(values.is_common, secrets))
    if not phrases or not tests:
        return set()
    words = to_bytes(" ".join(f"{test.suite} {test.name.partition('[')[0]}" for test in tests))
    names = b" ".join([*{to_bytes(test.file or "") for test in tests}, *compile_re(rb"\b[Tt]est\w+").findall(words)])
    return {names[match.start : match.end] for match in KnownValueMatcher(phrases).matches(names)}


class MaskCounts:
    """How many values were masked in a run, where and by which rule."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.masks: Counter[tuple[int | None, str, str]] = Counter()
        self.shortened = 0
        self.unstable_ids = 0

    def add(self, owner: Struct, field: str, rules: Iterable[str]) -> None:
        part = field if isinstance(owner, Run | RunInfo | TestResult) else f"{type(owner).__name__.lower()} {field}"
        self.masks.update((self.test_of(owner), part, rule) for rule in rules)

    def test_of(self, fact: Struct) -> int | None:
        """The position of the test that a fact belongs to."""
        if isinstance(fact, Run | RunInfo):
            return None
        return (self._tests if isinstance(fact, TestResult) else self._parts).get(id(fact))

    def sentences(self) -> Iterator[str]:
        # A test goes by its number, since its name may hold a secret that no rule knew.
        for (test, part, rule), number in self.masks.items():
            place = f"the run's {part}" if test is None else f"test {test + 1}, {part}"
            yield f"Masked {count(number, 'value')} in {place} (rule: {rule})."

    @cached_property
    def _tests(self) -> dict[int, int]:
        return {id(test): position for position, test in enumerate(self._run.tests)}

    @cached_property
    def _parts(self) -> dict[int, int]:
        return {id(fact): position for position, test in enumerate(self._run.tests) for fact in facts_in(test)}


def _has_source(steps: Sequence[Step]) -> bool:
    return any(step.source or _has_source(step.steps) for step in steps)


def _flow_text(flow: TestResult) -> list[str]:
    return [flow.name, flow.description, flow.closing, *_written_steps(flow.steps)]


def _flow_version(masked_alone: Sequence[str], left_out: Collection[int]) -> str:
    """A digest of what the flow's author wrote.

    The flow's file must give the same version with no run around it. So where only the run or a variable showed a line
    to hold a secret, the line is left out of the digest and its number follows it, as in `3f2a9c01be77-4-12`.
    """
    numbers = itertools.count()
    texts = ("\n".join(line for line in text.split("\n") if next(numbers) not in left_out) for text in masked_alone)
    return "-".join([digest(*texts, length=12), *map(str, sorted(left_out))])


def _lines_left_out(version: str | None) -> set[int]:
    numbers = re.fullmatch(r"[0-9a-f]{12}-((?:\d{1,6}(?:-|$))++)", version or "")
    return set(map(int, re.findall(r"\d+", numbers[1]))) if numbers else set()


def _lines_changed(masked_alone: Sequence[str], masked_in_run: Sequence[str]) -> set[int]:
    kept = set(_lines(masked_in_run))
    return {number for number, line in enumerate(_lines(masked_alone)) if line not in kept}


def _lines(texts: Sequence[str]) -> list[str]:
    return "\n".join(texts).split("\n")


def _written_steps(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        yield from filter(None, (step.prose, step.source))
        yield from _written_steps(step.steps)
