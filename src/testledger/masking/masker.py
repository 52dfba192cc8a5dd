"""The masking stage: first by the keys of structured data, then by rules over text, then by value."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from msgspec import Struct

from testledger.masking import extents, fields, flows, shortening, values
from testledger.masking.checks import mask_checks
from testledger.masking.finds import Span
from testledger.masking.hunting import Hunter, secrets_within
from testledger.masking.keys import CERTAIN, Keys
from testledger.masking.patterns import reader, to_bytes
from testledger.masking.scanner import Scanner
from testledger.masking.streams import Stream
from testledger.masking.structured import DataMasker
from testledger.masking.tally import Tally
from testledger.masking.texts import Masked, Texts
from testledger.model import MaskedRun, Run, TestResult
from testledger.model.ids import assign_run_id, assign_test_ids, default_test_id
from testledger.progress import SILENT, Progress
from testledger.settings.schema import MaskingSettings

_HOLDS_DATA = frozenset({"body", "expected", "actual"})  # Even as text, which may be JSON.
_MOST_PASSES = 4


class Masker:
    def __init__(self, settings: MaskingSettings, environ: Mapping[str, str] = os.environ) -> None:
        self._settings = settings
        self._environ = environ
        self._allowed = frozenset(map(to_bytes, settings.allow))
        self._keys = Keys(settings.keys, settings.allow)
        self._scanner = Scanner(self._keys, settings.patterns)

    def mask(self, run: Run, progress: Progress = SILENT) -> MaskedRun:
        """Mask the run in place, shorten over-long text, and settle versions and ids."""
        for sentence in self._mask(run).sentences():
            progress.detail(sentence)
        assign_run_id(run)
        return MaskedRun(run)

    def remask(self, run: MaskedRun) -> MaskedRun | None:
        """Apply today's rules to a stored run, in place. None if they change nothing. The run's id stays."""
        run_id, run.info.id = run.info.id, ""
        tally = self._mask(run)
        run.info.id = run_id
        return run if tally.masks or tally.shortened else None

    def mask_text(self, text: str) -> str:
        """Mask one text with no run around it."""
        return self._together([text], self._hunter)[0]

    def stream(self) -> Callable[[str], str]:
        """Masks a command's output piece by piece, each in the light of those before it."""
        return Stream(self._scanner, self._allowed, self._hunter).masked

    def flow_version(self, test: TestResult) -> str:
        """A digest of a flow as its author wrote it, which a changed secret does not change.

        To compare it with a stored version, give the flow that version: it names the lines to leave out.
        """
        return flows.version(self._together(flows.written(test), self._own_hunter), flows.lines_left_out(test.version))

    def _together(self, strings: Sequence[str], hunter_of: Callable[[set[bytes]], Hunter | None]) -> list[str]:
        texts = Texts(self._scanner, self._allowed, [strings])
        changes = texts.changes(hunter_of(texts.secrets()))
        return [changes[text].text if text in changes else text for text in strings]

    def _mask(self, run: Run) -> Tally:
        tally = Tally(run)
        versioned = [
            (test, flows.written(test), flows.lines_left_out(test.version))
            for test in filter(attrgetter("steps"), run.tests)
            if flows.has_source(test.steps)
        ]
        for flow, _, _ in versioned:
            flow.version = None
        numbered = _take_derived_ids(run.tests)
        unsettled = run
        # A mask inside a key or a value can change how the keys judge it, so those tests are looked at again.
        for _ in range(_MOST_PASSES):
            changed = self._pass(unsettled, tally)
            if not changed:
                break
            unsettled = run if None in changed else Run([test for at, test in enumerate(run.tests) if at in changed])
        run.masked += tally.masks.total()
        if tally.shortened:
            run.notices += (shortening.notice(tally.shortened),)
        for flow, written, left_out in versioned:
            in_run = flows.written(flow)
            alone = written if written == in_run else self._together(written, self._own_hunter)
            flow.version = flows.version(alone, left_out | flows.lines_changed(alone, in_run))
        for test, number in numbered:
            test.id = default_test_id(test) + number
        assign_test_ids(run.tests)
        return tally

    def _pass(self, run: Run, tally: Tally) -> set[int | None]:
        """Returns the tests whose structured data changed as text."""
        columns = list(fields.columns([run]))
        data = DataMasker(self._keys, self._allowed)
        if any(column.field == "subject" and any(map(self._keys.hides_data, column.values)) for column in columns):
            for test in run.tests:
                for owner, field in mask_checks(test, self._keys, data):
                    tally.add(owner, field, ["check on a secret field"])
            columns = list(fields.columns([run]))
        groups = [_strings(column, data, tally) for column in columns]
        texts = Texts(self._scanner, self._allowed, groups)
        changes = texts.changes(self._hunter(texts.secrets() | data.secrets, run.tests))
        changed: set[int | None] = set()
        for column, strings in zip(columns, groups, strict=True):
            if changes and not changes.keys().isdisjoint(strings):
                owners = _apply(changes, column, tally)
                if _holds_data(column) or column.field == "subject":
                    changed.update(map(tally.test_of, owners))
        return changed

    def _hunter(self, found: set[bytes], tests: Sequence[TestResult] = ()) -> Hunter | None:
        secrets = self._huntable(found)
        secrets -= _words_in_names(secrets, tests) | _phrases_in_names(secrets, tests)
        return Hunter(secrets | self._from_variables) if secrets - self._from_variables else self._variables_hunter

    def _own_hunter(self, found: set[bytes]) -> Hunter | None:
        """Without the variables, which differ from one machine to the next."""
        return Hunter(secrets) if (secrets := self._huntable(found)) else None

    def _huntable(self, found: set[bytes]) -> set[bytes]:
        return {secret for value in found - self._allowed for secret in secrets_within(value)} - self._allowed

    @cached_property
    def _variables_hunter(self) -> Hunter | None:
        return Hunter(self._from_variables) if self._from_variables else None

    @cached_property
    def _from_variables(self) -> set[bytes]:
        found: set[bytes] = set()
        for name, text in self._environ.items():
            value = to_bytes(text)
            if len(value) < 8 or name in self._settings.allow or name in ("PWD", "OLDPWD"):
                continue
            kind = self._keys.kind(name)
            if name in self._settings.variables or kind in CERTAIN:
                found.update((value, *_lines_of(value)))
            if kind:
                found.update(value[start:end] for start, end, _ in extents.secrets_in(value, Span(0, len(value)), kind))
            if b"://" in value or b";" in value or b"\n" in value:
                found.update(find.secret for find in self._scanner.finds(value))
        return self._huntable(found)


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


def _strings(column: fields.Column, data: DataMasker, tally: Tally) -> list[str]:
    """The column's strings, once structured values have been masked by their keys."""
    if not _holds_data(column):
        return column.values
    strings: list[str] = []
    for owner, value in zip(column.owners, column.values, strict=True):
        masked = value if column.field == "tags" else data.masked(value)
        if data.hidden:
            setattr(owner, column.field, masked)
            tally.add(owner, column.field, ["key in data"] * len(data.hidden))
            data.hidden.clear()
        fields.strings_in(masked, strings)
    return strings


def _holds_data(column: fields.Column) -> bool:
    return not column.is_text or column.field in _HOLDS_DATA


def _apply(changes: Mapping[str, Masked], column: fields.Column, tally: Tally) -> list[Struct]:
    """Returns the facts that changed."""
    changed: list[Struct] = []

    def rewrite(text: str) -> str:
        if not (masked := changes.get(text)):
            return text
        tally.add(owner, column.field, masked.rules)
        tally.shortened += masked.was_shortened
        changed.append(owner)
        return masked.text

    for owner in column.owners:
        setattr(owner, column.field, fields.rewritten(getattr(owner, column.field), rewrite))
    return changed


def _words_in_names(secrets: set[bytes], tests: Sequence[TestResult]) -> set[bytes]:
    """A plain word that the project names its tests with is common there, and hunting it would split their history."""
    words = {secret for secret in secrets if len(secret) <= 12 and values.is_plain_word(secret)}
    if not words:
        return words
    names = to_bytes(" ".join(f"{test.suite} {test.file} {test.name.partition('[')[0]}" for test in tests))
    in_identifier = reader(rb"(?<=\w[_./])[A-Za-z]++|\b[A-Za-z]++(?=[_./]\w)|(?<=[a-z])[A-Z][a-z]++")
    return words.intersection(in_identifier.findall(names))


def _phrases_in_names(secrets: set[bytes], tests: Sequence[TestResult]) -> set[bytes]:
    """The same for several common words: `password="wrong_password"` must not rename `test_wrong_password`."""
    phrases = set(filter(values.is_common, secrets))
    if not phrases or not tests:
        return set()
    words = to_bytes(" ".join(f"{test.suite} {test.name.partition('[')[0]}" for test in tests))
    names = b" ".join([*{to_bytes(test.file or "") for test in tests}, *reader(rb"\b[Tt]est\w+").findall(words)])
    return {names[find.start : find.end] for find in Hunter(phrases).finds(names)}
