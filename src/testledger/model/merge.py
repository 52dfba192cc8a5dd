"""Making one run of several: the documents of a file, the files of a folder, or the parts that jobs added."""

from collections.abc import Sequence
from datetime import datetime

from testledger.model.results import FAILING
from testledger.model.run import Run, RunInfo
from testledger.model.wording import count

_ONLY_IF_UNANIMOUS = ("environment", "kind", "view", "job", "shard", "source_folder")
_HIGHEST = ("attempt", "job_id", "added")
_REASONS_SHOWN = 3


def merge_runs(runs: Sequence[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    reasons = list(dict.fromkeys(run.crashed for run in runs if run.crashed is not None))
    if len(reasons) > _REASONS_SHOWN:
        reasons[_REASONS_SHOWN:] = [f"The same goes for {count(len(reasons) - _REASONS_SHOWN, 'more file')}."]
    # What one runner says of its failures does not excuse another's.
    verdicts = {run.stated_verdict for run in runs if any(test.status in FAILING for test in run.tests)}
    return Run(
        tests=[*run.tests for run in runs],
        info=merge_infos([run.info for run in runs]),
        crashed=" ".join(reasons) if reasons else None,
        stopped_early=any(run.stopped_early for run in runs),
        stated_verdict=verdicts.pop() if len(verdicts) == 1 else None,
        formats=tuple(dict.fromkeys(name for run in runs for name in run.formats)),
        notices=tuple(dict.fromkeys(notice for run in runs for notice in run.notices)),
        properties={name: value for run in runs for name, value in (run.properties or {}).items()} or None,
        output="\n".join(run.output for run in runs if run.output),
        uploads=tuple(upload for run in runs for upload in run.uploads),
        parts=max(run.parts for run in runs),
        masked=sum(run.masked for run in runs),
    )


def merge_infos(infos: Sequence[RunInfo]) -> RunInfo:
    """A field takes the first value stated, unless it is named here, so a new field is never lost."""
    if len(infos) == 1:
        return infos[0]
    merged = RunInfo()
    for name in RunInfo.__struct_fields__:
        stated = list(dict.fromkeys(value for info in infos if (value := getattr(info, name))))
        if len(stated) == 1 or (stated and name not in _ONLY_IF_UNANIMOUS):
            setattr(merged, name, max(stated) if name in _HIGHEST else stated[0])
    ids = {(info.id, info.id_from) for info in infos if info.id and info.id_from != "content"}
    merged.id, merged.id_from = ids.pop() if len(ids) == 1 else ("", "content")
    starts: list[tuple[bool, datetime]] = [(info.start_is_guessed, info.started) for info in infos if info.started]
    merged.start_is_guessed, merged.started = min(starts) if starts else (False, None)
    merged.duration = _wall_time(infos)
    return merged


def _wall_time(infos: Sequence[RunInfo]) -> float | None:
    timed = [(info.started, info.duration) for info in infos if info.started and info.duration]
    if not timed:
        return None
    # The wait before a second attempt is no part of the run, and a guessed start cannot place a part in time.
    if len({info.attempt for info in infos}) > 1 or any(info.start_is_guessed for info in infos):
        return max(duration for _, duration in timed)
    first = min(started for started, _ in timed)
    return max((started - first).total_seconds() + duration for started, duration in timed)
