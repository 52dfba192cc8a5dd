"""Making one run of the parts that several jobs added."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import astuple, replace

from testledger.archive.identity import padded, worker_of
from testledger.archive.records import Record, start_of
from testledger.model import FAILING, Run, RunInfo
from testledger.model.identity import settle_test_ids


def in_merging_order(parts: Sequence[Record]) -> list[Record]:
    """The same from run to run, so that tests which share a name keep their numbers."""

    def order(record: Record) -> tuple[str, ...]:
        return (*(padded(label or "") for label in worker_of(record.info)), record.slot, record.round, record.part)

    return sorted(parts, key=order) if len(parts) > 1 else list(parts)


def merge_infos(infos: Sequence[RunInfo]) -> RunInfo:
    if len(infos) == 1:
        return infos[0]
    columns = zip(*map(astuple, infos), strict=True)
    merged = RunInfo(*(next((value for value in column if value is not None), None) for column in columns))  # type: ignore[arg-type]
    earliest = min(infos, key=start_of)
    return replace(
        merged,
        started=earliest.started,
        start_is_guessed=earliest.start_is_guessed,
        duration=_wall_time(infos),
        attempt=max(info.attempt or 0 for info in infos) or None,
        job=merged.job if all(info.job == merged.job for info in infos) else None,
        shard=None,
    )


def merge_runs(parts: Sequence[Run]) -> Run:
    if len(parts) == 1:
        return parts[0]
    tests = [test for part in parts for test in part.tests]
    settle_test_ids(tests)
    reasons = dict.fromkeys(part.crashed for part in parts if part.crashed is not None)
    # What one job says of its failures does not excuse another's.
    stated = {part.stated_verdict for part in parts if any(test.status in FAILING for test in part.tests)}
    return replace(
        parts[0],
        tests=tests,
        crashed=" ".join(reasons) if reasons else None,
        stated_verdict=stated.pop() if len(stated) == 1 else None,
        formats=tuple(dict.fromkeys(name for part in parts for name in part.formats)),
        notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
        properties={name: value for part in parts for name, value in (part.properties or {}).items()} or None,
        output="\n".join(part.output for part in parts if part.output),
        parts=sum(part.parts for part in parts),
        masked=sum(part.masked for part in parts),
    )


def _wall_time(infos: Sequence[RunInfo]) -> float | None:
    timed = [(info, info.duration) for info in infos if info.duration is not None]
    if not timed:
        return None
    if len({info.attempt for info in infos}) > 1 or any(info.start_is_guessed for info in infos):
        return max(duration for _, duration in timed)  # The wait before a second attempt is no part of the run.
    first = min(map(start_of, infos))
    return max((start_of(info) - first) / timedelta(seconds=1) + duration for info, duration in timed)
