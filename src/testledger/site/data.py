"""The site's facts for scripts, under data/."""

from collections.abc import Iterable

import msgspec

from testledger.history.model import JudgedBuild, JudgedRun
from testledger.views.links import FROM_ROOT


def runs_json(runs: Iterable[JudgedRun]) -> bytes:
    return json_document(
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
    return json_document(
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


def json_document(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"
