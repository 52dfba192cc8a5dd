"""The JSON contract: a run with everything that is known about it. `readers.native` reads it back."""

from typing import Any

import msgspec

from testledger.model import MaskedRun, RunInfo, TestResult, Totals, Verdict
from testledger.readers.native import FORMAT, VERSION, is_named_like_a_load_error


def document(run: MaskedRun, verdict: Verdict) -> bytes:
    info = msgspec.structs.replace(run.info, added=None)  # That is a fact of one archive, not of the run.
    head = {
        "format": FORMAT,
        "version": VERSION,
        "id": info.id,
        "id_from": info.id_from,
        "started": info.started,
        "branch": info.branch,
        "commit": info.commit,
        "environment": info.environment,
        **msgspec.to_builtins(info),
        "verdict": verdict,
        "crashed": run.crashed,
        "masked": run.masked,
        "totals": Totals.of(run.tests),
        **msgspec.to_builtins(msgspec.structs.replace(run, tests=[], info=RunInfo())),
    }
    head.pop("info", None)
    encode = msgspec.json.Encoder().encode
    # One key or test a line: as easy to grep and diff as indented JSON, and smaller.
    keys = b"".join(b"  %b: %b,\n" % (encode(key), encode(value)) for key, value in head.items())
    tests = b",".join(b"\n    " + encode(_entry(test)) for test in run.tests)
    return b'{\n%b  "tests": [%b\n  ]\n}\n' % (keys, tests)


def _entry(test: TestResult) -> dict[str, Any]:
    return {
        "id": test.id,
        "suite": test.suite,
        "name": test.name,
        "status": test.status,
        "duration": test.duration,
        "message": test.message,
        "trace": test.trace,
        "output": test.output,
        "version": test.version,
        **({"load_error": False} if is_named_like_a_load_error(test) else {}),
        **msgspec.to_builtins(test),
    }
