"""Making one run of several reports."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from testledger.intake.reading import Report
from testledger.model import FAILING, Run, RunInfo
from testledger.model.wording import count

_RUNS_APART = timedelta(hours=2)
_ONLY_IF_UNANIMOUS = ("environment", "kind", "view", "job", "shard")
_FROM_THE_FIRST = (
    *("branch", "commit", "trigger", "build", "build_url", "attempt"),
    *("pull_request", "pull_request_url", "repository_url"),
)
_REASONS_SHOWN = 3


def merge(runs: Sequence[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    reasons = [run.crashed for run in runs if run.crashed]
    if len(reasons) > _REASONS_SHOWN:
        reasons[_REASONS_SHOWN:] = [f"The same goes for {count(len(reasons) - _REASONS_SHOWN, 'more file')}."]
    verdicts = {run.stated_verdict for run in runs if any(test.status in FAILING for test in run.tests)}
    return Run(
        tests=[test for run in runs for test in run.tests],
        info=merge_info([run.info for run in runs]),
        crashed=" ".join(reasons) or None,
        stated_verdict=verdicts.pop() if len(verdicts) == 1 else None,
        formats=tuple(dict.fromkeys(name for run in runs for name in run.formats)),
        notices=tuple(dict.fromkeys(notice for run in runs for notice in run.notices)),
        properties={key: value for run in runs for key, value in (run.properties or {}).items()} or None,
        output="\n".join(run.output for run in runs if run.output),
        uploads=tuple(upload for run in runs for upload in run.uploads),
        masked=sum(run.masked for run in runs),
    )


def merge_info(infos: Sequence[RunInfo]) -> RunInfo:
    merged = RunInfo()
    for name in (*_FROM_THE_FIRST, *_ONLY_IF_UNANIMOUS):
        stated = list(dict.fromkeys(value for info in infos if (value := getattr(info, name))))
        if len(stated) == 1 or (stated and name in _FROM_THE_FIRST):
            setattr(merged, name, stated[0])
    ids = {(info.id, info.id_from) for info in infos if info.id and info.id_from != "content"}
    if len(ids) == 1:
        merged.id, merged.id_from = ids.pop()
    if dated := [info for info in infos if info.started and not info.start_is_guessed]:
        merged.started = first = min(info.started for info in dated if info.started)
        ends = [
            (info.started - first).total_seconds() + info.duration for info in dated if info.started and info.duration
        ]
        merged.duration = max(ends) if len(ends) == len(infos) else None
    return merged


def modified(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC)


def repeats(reports: Sequence[Report]) -> tuple[Report, Report, bool] | None:
    """Two reports with mostly the same tests, and whether they ran hours apart. Such a pair is preferred."""
    dated = sorted(
        (report.run.info.started or modified(report.source.path), index) for index, report in enumerate(reports)
    )
    first_seen: dict[tuple[str, str, str], tuple[datetime, int]] = {}
    pair = None
    for entry in dated:
        started, index = entry
        keys = {(test.suite, test.name, test.variant) for test in reports[index].run.tests}
        earlier = sorted(seen for key in keys if (seen := first_seen.setdefault(key, entry)) is not entry)
        if len(earlier) > len(keys) / 2:
            then, other = earlier[len(keys) // 2]
            if started - then >= _RUNS_APART:
                return reports[other], reports[index], True
            pair = pair or (reports[other], reports[index], False)
    return pair
