"""Which run, and which part of it, some results are."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from testledger.archive.masks import may_be_equal
from testledger.archive.records import Record, start_of
from testledger.model import FAILING, MASK, Run, RunInfo, Status, TestResult
from testledger.model.ids import content_digest, digest, sorted_results

_FACTS = 8
_NAMES_MASKED = "x"


def key_of(run: Run) -> str:
    """Begins with a digest of the id alone, so that runs which share an id are found side by side."""
    info = run.info
    if info.id_from == "flag":
        return id_prefix(info.id) + digest(info.id, length=12)
    return id_prefix(info.id) + digest(info.id, stated_start(info) or content_digest(run), length=12)


def unlabelled_key(info: RunInfo, part: str) -> str:
    """Where a pruned run's spare tombstone is, for its results to find when they come with other labels."""
    # Without a start, equal results are common, and only these tell the runs apart.
    telling = None if stated_start(info) else (info.commit, info.environment, info.kind)
    return digest("unlabelled", facts_of(part), telling, length=20)


def stated_start(info: RunInfo) -> datetime | None:
    return None if info.start_is_guessed else start_of(info).astimezone(UTC)


def is_from_a_host(info: RunInfo) -> bool:
    """No flag and no run.json gives these."""
    return bool(info.job or info.attempt)


def id_prefix(run_id: str) -> str:
    return digest(run_id, length=8)


def is_revisable(info: RunInfo) -> bool:
    """Whether other results under the same key are the same run, changed."""
    return info.id_from == "source" and not info.start_is_guessed


def spans_key(info: RunInfo) -> bool:
    """Whether the key alone names the run, so that its notes and its tombstone need name no part."""
    return info.id_from == "flag" or is_revisable(info)


def part_of(run: Run) -> str:
    """A digest of what masking cannot change, a sign of whether names hold masks, and a digest with the names."""
    info = run.info
    results = sorted_results(run.tests)
    facts = (results, run.crashed is not None, stated_start(info), info.attempt if info.id_from == "flag" else None)
    named = sorted(outcomes(run))
    sign = _NAMES_MASKED if any(MASK in outcome for outcome in named) else "0"
    return digest(facts, length=_FACTS) + sign + digest(named, length=8)


def facts_of(part: str) -> str:
    return part[:_FACTS]


def has_same_facts(part: str, other: str) -> bool:
    return facts_of(part) == facts_of(other)


def has_masked_names(part: str) -> bool:
    return _NAMES_MASKED in part


def may_differ_by_masks(part: str, other: str) -> bool:
    """Equal facts under other names are another run, unless masking made the difference."""
    return has_same_facts(part, other) and has_masked_names(part + other)


def outcomes(run: Run) -> list[str]:
    """A line for each test, and for a shard one more that says whose it is."""
    lines = [f"{_label(test)}\x1f{test.status}\x1f{float(test.duration or 0)}" for test in run.tests]
    if run.info.id_from == "flag":
        lines.append("\x1f".join(label or "" for label in (*worker_of(run.info), run.info.build)))
    return lines


def worker_of(info: RunInfo) -> tuple[str | None, ...]:
    """Parts that differ in any of these never replace each other."""
    return (info.job, info.environment, info.kind, info.shard)


def slot_of(run: Run, part: str) -> str:
    info = run.info
    if info.id_from != "flag":
        return "source" if is_revisable(info) else part
    if not info.shard and not run.tests:
        return part  # Nothing says which shard this was.
    return digest(worker_of(info), None if info.shard else sorted(labels(run)), length=12)


def round_of(run: Run, part: str, rivals: Iterable[Record]) -> str:
    """Sorts after the rounds that it follows. Parts that share a round stand side by side."""
    info, finished = run.info, run.crashed is None
    if info.id_from != "flag":
        reached = sum(test.status is not Status.NOT_RUN for test in run.tests)
        return "1" if finished else f"0 {reached:09} {part}"
    if info.attempt:
        return f"{info.attempt:06}"  # The jobs of a matrix share it, and may share everything else.
    if info.job and info.build:
        return f"000000 build {padded(info.build)}"  # Likewise, on a host that counts no attempts.
    started = start_of(info).astimezone(UTC).isoformat(timespec="microseconds")
    own = f"000000 {started} {finished:d} {part}"
    # Where the starts cannot tell which came later, the order of adding does.
    undecided = [
        rival.round
        for rival in rivals
        if not rival.info.attempt
        and (
            rival.info.start_is_guessed
            or info.start_is_guessed
            or (rival.info.started == info.started and (finished or rival.crashed))
        )
    ]
    return max([own, *(f"{earlier} {part[-4:]}" for earlier in undecided)])


def padded(label: str) -> str:
    """Sorts as people expect: 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), label)


def labels(run: Run) -> list[str]:
    return list(map(_label, run.tests))


def failure_labels(run: Run) -> list[str]:
    return [_label(test) for test in run.tests if test.status in FAILING]


def all_among(some: list[str], others: list[str]) -> bool:
    """Whether each line has a partner of its own among the others, a mask standing for any text."""
    if len(some) > len(others):
        return False
    ours, theirs = Counter(some), Counter(others)
    # Reversed, so that lines in the same order find their partners at the end, where removal is cheap.
    spare = list((theirs - ours).elements())[::-1]
    for line in (ours - theirs).elements():
        partner = next((at for at in reversed(range(len(spare))) if may_be_equal(line, spare[at])), None)
        if partner is None:
            return False
        del spare[partner]
    return True


def _label(test: TestResult) -> str:
    # Not the file as well: a source root fills that in, and the same results must stay the same with or without one.
    return f"{test.suite or test.file}\x1f{test.name}\x1f{test.variant}"
