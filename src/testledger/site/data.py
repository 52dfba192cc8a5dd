"""The site's facts for scripts, under data/."""

from collections.abc import Iterable

import msgspec

from testledger.history.headline import Headline
from testledger.history.history import History
from testledger.history.model import Bug, FlakyTest, JudgedBuild, JudgedRun, Slowdown, StreamHealth
from testledger.views.links import FROM_ROOT


def runs_json(runs: Iterable[JudgedRun]) -> bytes:
    return _document(
        [
            {
                "id": run.info.id,
                "started": run.ref.started,
                "verdict": run.verdict,
                "reason": run.reason,
                "totals": run.totals,
                "duration": run.duration,
                "partial": run.partial,
                "branch": run.info.branch,
                "commit": run.info.commit,
                "environment": run.info.environment,
                "kind": run.info.kind,
                "trigger": run.info.trigger,
                "build": run.info.build,
                "page": FROM_ROOT.run(run.info.id),
            }
            for run in runs
        ]
    )


def builds_json(builds: Iterable[JudgedBuild]) -> bytes:
    return _document(
        [
            {
                "id": build.id,
                "commit": build.commit,
                "branch": build.all_runs[0].info.branch if build.all_runs and not build.tracked else build.branch,
                "tag": build.tag,
                "started": build.started,
                "verdict": build.verdict,
                "reason": build.reason,
                "totals": build.totals,
                "runs": [run.info.id for run in build.runs],
                "replaced_runs": [run.info.id for run in build.all_runs if run.replaced],
                "page": FROM_ROOT.build(build.id),
            }
            for build in builds
        ]
    )


def bugs_json(bugs: Iterable[Bug]) -> bytes:
    return _document(
        [
            {
                "id": bug.id,
                "title": bug.title,
                "kind": bug.kind,
                "state": bug.state,
                "tests": len(bug.tests),
                "modules": bug.modules,
                "stream": bug.stream,
                "streams": bug.streams,
                "causes": [
                    {"title": cause.title, "kind": cause.kind, "tests": len(cause.tests)} for cause in bug.causes
                ],
                "owners": bug.owners,
                "first_seen": bug.first_seen.started,
                "last_seen": bug.last_seen.started,
                "seconds_to_fix": bug.seconds_to_fix,
                "last_good_commit": bug.last_good and bug.last_good.commit,
                "first_bad_commit": bug.first_bad.commit,
                "known_issue": bug.known,
                "page": FROM_ROOT.bug(bug.id),
            }
            for bug in bugs
        ]
    )


def health_json(history: History, headline: Headline, streams: list[StreamHealth]) -> bytes:
    return _document(
        {
            "headline": headline.text,
            "trend": headline.trend,
            "reason": headline.reason,
            "this_period": headline.now,
            "last_period": headline.before,
            "flaky": [_with_first_stream(test) for test in history.flaky],
            "slower": [_with_first_stream(slowdown) for slowdown in history.slower],
            "pending": [_in_stream(check, health) for health in streams for check in health.pending],
            "stale": [
                {"id": test.id, "name": test.name, "module": test.module, "stream": health.stream}
                for health in streams
                for test in health.tests
                if test.stale
            ],
        }
    )


def _with_first_stream(finding: FlakyTest | Slowdown) -> dict[str, object]:
    return msgspec.structs.asdict(finding) | {"stream": finding.streams[0]}


def _in_stream(finding: msgspec.Struct, health: StreamHealth) -> dict[str, object]:
    return msgspec.structs.asdict(finding) | {"stream": health.stream}


def _document(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"
