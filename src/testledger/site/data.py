"""The site's facts for scripts, under data/."""

from collections.abc import Iterable

import msgspec

from testledger.history.model import Bug, Headline, JudgedRun, StreamHealth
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


def health_json(headline: Headline, streams: list[StreamHealth]) -> bytes:
    return _document(
        {
            "headline": headline.text,
            "trend": headline.trend,
            "reason": headline.reason,
            "this_period": headline.now,
            "last_period": headline.before,
            "flaky": [_in_stream(test, health) for health in streams for test in health.flaky],
            "slower": [_in_stream(slowdown, health) for health in streams for slowdown in health.slower],
            "pending": [_in_stream(check, health) for health in streams for check in health.pending],
            "stale": [
                {"id": test.id, "name": test.name, "module": test.module, "stream": health.stream}
                for health in streams
                for test in health.tests
                if test.stale
            ],
        }
    )


def _in_stream(finding: msgspec.Struct, health: StreamHealth) -> dict[str, object]:
    return msgspec.structs.asdict(finding) | {"stream": health.stream}


def _document(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"
