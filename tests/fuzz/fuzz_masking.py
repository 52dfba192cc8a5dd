"""Fuzz masking with atheris, starting from the labelled texts.

    pip install atheris
    python -m tests.fuzz.fuzz_masking -max_total_time=120

atheris has no wheel for Python 3.15, so installing it needs clang with libFuzzer.

Any text must be masked without an error, lose a planted secret, and stay as it is on a second pass.
"""

import sys
import tempfile
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["testledger.masking"]):
    from testledger.masking import Masker

from testledger.model import Check, Run, Status, Step, TestResult
from testledger.settings.schema import MaskingSettings
from tests.masking.labelled import SETS, cases

SECRET = "Hq2mWv81xLr0ZpT5"
MASKER = Masker(MaskingSettings(patterns=(r"ACME-\d+",)), {"DEPLOY_TOKEN": SECRET})


def check(data):
    text = data.decode(errors="replace")
    head, tail = text[: len(text) // 3], text[len(text) // 3 :]
    test = TestResult("test", Status.FAILED, output=text, message=head + SECRET + tail, parameters={head: tail})
    test.checks = (Check("check", Status.FAILED, message=text, subject=head, expected=tail),)
    test.steps = (Step(head, Status.FAILED, output=text, parameters={"arguments": tail}),)
    once = msgspec.json.encode(MASKER.mask(Run(tests=[test])))
    assert SECRET.encode() not in once
    assert msgspec.json.encode(MASKER.mask(msgspec.json.decode(once, type=Run))) == once


def main():
    with tempfile.TemporaryDirectory() as seeds:
        for number, case in enumerate(case for name in SETS for case in cases(name, 0)):
            Path(seeds, str(number)).write_bytes(case.text.encode())
        atheris.Setup([*sys.argv, "-max_len=600", "-timeout=10", seeds], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
