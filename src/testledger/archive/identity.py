"""Which run, and which part of it, some results are."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from testledger.archive.layout import FACTS_LENGTH, ID_PREFIX_LENGTH, NAMES_MASKED, Record, facts_of, start_of
from testledger.archive.masks import may_be_equal
from testledger.model import FAILING, MASK, Run, RunInfo, Status, TestResult
from testledger.model.ids import content_digest, digest, digest_of_list, sorted_results

_DIGITS_OF_A_FINGERPRINT = 8


def key_of(run: Run) -> str:
    """It begins with a digest of the id alone, so that runs which share an id are found side by side."""
    info = run.info
    if info.id_from == "flag":
        return id_prefix(info.id) + digest(info.id, length=12)
    return id_prefix(info.id) + digest(info.id, stated_start(info) or content_digest(run), length=12)


def id_prefix(run_id: str) -> str:
    return digest(run_id, length=ID_PREFIX_LENGTH)


def unlabelled_key(info: RunInfo, part: str) -> str:
    """Where a pruned run has a second tombstone, which its results find when they come with other labels."""
    # Without a start, equal results are common, and only these labels tell the runs apart.
    labels = None if stated_start(info) else (info.commit, info.environment, info.kind)
    return digest("unlabelled", facts_of(part), labels, length=20)


def stated_start(info: RunInfo) -> datetime | None:
    return None if info.start_is_guessed else start_of(info).astimezone(UTC)


def is_from_a_host(info: RunInfo) -> bool:
    """No flag and no run.json gives these."""
    return bool(info.job or info.attempt)


def is_revisable(info: RunInfo) -> bool:
    """Whether other results under the same key are the same run, changed."""
    return info.id_from == "source" and not info.start_is_guessed


def may_recur(run: Run) -> bool:
    """Whether another execution could give the very same results: they state no start, and no exact durations."""
    if not run.info.start_is_guessed:
        return False
    digits = 0
    for duration in {test.duration for test in run.tests if test.duration}:
        # The first digit of a duration is the same from one execution to the next. The others are noise.
        digits += len(f"{duration:.5e}".partition("e")[0].rstrip("0")) - len("1.")
        if digits >= _DIGITS_OF_A_FINGERPRINT:
            return False
    return True


def part_of(run: Run, *, by_file_time: bool) -> str:
    """A digest of what masking cannot change, followed by `names_of`.

    Results that may recur are told apart by their files' time, which then has to be part of the digest.
    """
    info = run.info
    start = start_of(info).astimezone(UTC) if by_file_time else stated_start(info)
    facts = (
        sorted_results(run.tests),
        run.crashed is not None,
        start,
        info.attempt if info.id_from == "flag" else None,
    )
    return digest(facts, length=FACTS_LENGTH) + names_of(run)


def names_of(run: Run) -> str:
    """A sign of whether the tests' names hold masks, and a digest of the results with those names."""
    lines = outcomes(run)
    lines.sort()
    return (NAMES_MASKED if any(MASK in line for line in lines) else "0") + digest_of_list(lines, length=8)


def renamed(part: str, run: Run) -> str:
    """The part's name for its tests as they are named now, which masking may have changed."""
    return facts_of(part) + names_of(run)


def has_same_facts(part: str, other: str) -> bool:
    return facts_of(part) == facts_of(other)


def has_same_names(part: str, other: str) -> bool:
    return part[FACTS_LENGTH:] == other[FACTS_LENGTH:]


def has_masked_names(part: str) -> bool:
    return NAMES_MASKED in part


def may_differ_by_masks(part: str, other: str) -> bool:
    """Equal facts under other names are another run, unless masking made the difference."""
    return has_same_facts(part, other) and has_masked_names(part + other)


def outcomes(run: Run) -> list[str]:
    """A line for each test, and for a shard one more that says whose it is."""
    info = run.info
    lines = [f"{_label(test)}\x1f{test.status!s}\x1f{float(test.duration or 0)!r}" for test in run.tests]
    if info.id_from == "flag":
        lines.append(
            "\x1f".join(label or "" for label in (info.job, info.environment, info.kind, info.shard, info.build))
        )
    return lines


def worker_of(info: RunInfo) -> tuple[str, ...]:
    """Parts that differ in any of these never replace each other."""
    return tuple(label or "" for label in (info.job, info.environment, info.kind, info.shard, info.workflow))


def slot_of(run: Run, part: str) -> str:
    """Only the same tests from the same worker share a slot. `supersede` decides about parts with other tests."""
    info = run.info
    if info.id_from != "flag":
        return "source" if is_revisable(info) else part
    if not info.shard and not run.tests:
        return part  # Nothing says which shard this was.
    return f"{digest(worker_of(info), length=8)}-{digest_of_list(sorted(labels(run.tests)), length=12)}"


def shard_of(record: Record) -> str:
    """Its label, or else the digest of its tests."""
    return record.info.shard or record.slot.rpartition("-")[2]


def round_of(run: Run, part: str, candidates: Iterable[Record]) -> str:
    """Sorts after the rounds that it follows. Parts that share a round all count."""
    info, finished, facts = run.info, run.crashed is None, facts_of(part)
    if info.id_from != "flag":
        return "1" if finished else f"0 {sum(test.status is not Status.NOT_RUN for test in run.tests):09} {facts}"
    # The jobs of a matrix share an attempt or a build, and may share everything else.
    if info.job_id:
        return f"{info.attempt or 0:06} job {info.job_id:020}"
    if info.attempt:
        return f"{info.attempt:06}"
    if info.job and info.build:
        return "000000 build " + re.sub(r"\d+", lambda number: number[0].zfill(12), info.build)
    own = f"000000 {start_of(info).astimezone(UTC).isoformat(timespec='microseconds')} {finished:d} {facts}"
    # Where the starts cannot tell which came later, the order of adding does.
    undecided = [
        other.round
        for other in candidates
        if not (other.info.attempt or other.info.job_id)
        and (
            other.info.start_is_guessed
            or info.start_is_guessed
            or (other.info.started == info.started and (finished or other.crashed))
        )
    ]
    return max([own, *(f"{earlier} {facts[:4]}" for earlier in undecided)])


def round_without_names(record: Record) -> str:
    """Format 1 put pieces of the digest of the tests' names into a round."""
    if record.format > 1:
        return record.round
    return re.sub(r"(?<= [0-9a-f]{8})[0x][0-9a-f]{8}\b|(?<= )[0-9a-f]{4}(?= |$)", "", record.round)


def labels(tests: Iterable[TestResult]) -> list[str]:
    return list(map(_label, tests))


def _label(test: TestResult) -> str:
    # The file is left out where there is a suite: a source root fills it in, and the results are still the same.
    return f"{test.suite or test.file}\x1f{test.name}\x1f{test.variant}"


def failure_labels(tests: Iterable[TestResult]) -> list[str]:
    return labels(test for test in tests if test.status in FAILING)


def all_among(some: list[str], others: list[str]) -> bool:
    """Whether each line has a partner of its own among the others, where a mask stands for any text."""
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


def host_labels(info: RunInfo) -> list[str]:
    """Those that a CI host can give."""
    return [str(label or "") for label in (info.branch, info.commit, info.trigger, info.build, info.job, info.attempt)]


def own_labels(info: RunInfo) -> list[str]:
    stated_id = info.id if info.id_from != "content" else ""
    return [label or "" for label in (stated_id, info.environment, info.kind, info.shard)]


def has_masked_label(info: RunInfo) -> bool:
    return any(MASK in label for label in (*host_labels(info), *own_labels(info)))


def has_loose_labels(info: RunInfo) -> bool:
    """Whether the same input, added elsewhere or under other masking rules, would get other labels."""
    return is_from_a_host(info) or has_masked_label(info)


def labels_agree(stored: RunInfo, new: RunInfo) -> bool:
    """Whether they differ only by masks, or by what a CI host said of the stored run."""
    host_filled_gaps = is_from_a_host(stored) and not is_from_a_host(new)
    pairs = [
        pair for pair in zip(host_labels(stored), host_labels(new), strict=True) if pair[1] or not host_filled_gaps
    ]
    pairs += zip(own_labels(stored), own_labels(new), strict=True)
    return all(bool(theirs) == bool(ours) and may_be_equal(theirs, ours) for theirs, ours in pairs)
