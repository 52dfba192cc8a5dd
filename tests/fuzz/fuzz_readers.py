"""Fuzz the TAP reader or XML repair with atheris, starting from the test fixtures.

    pip install atheris
    python tests/fuzz/fuzz_readers.py xml -max_total_time=120
    python tests/fuzz/fuzz_readers.py tap -max_total_time=120

Any input must give a run that can be stored, None, or a LedgerError. Options after the first go to libFuzzer.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["testledger"]):
    from testledger.errors import LedgerError
    from testledger.model import Run
    from testledger.readers import junit, nunit, open_test_reporting, read_file, robot, tap, testng, trx, xunit  # noqa: F401
    from testledger.readers.parsing import xml_repair  # noqa: F401

FIXTURES = Path(__file__).parents[1] / "fixtures" / "markup"


def check(path, content):
    path.write_bytes(content)
    try:
        run = read_file(path, path.name)
    except LedgerError as error:
        # Repair must give the parser something that it accepts; only real depth is an excuse.
        assert "nested" not in str(error) or sum(map(content.count, (b"<", b"[", b"{", b"\n"))) > 100
        return
    if run:
        assert msgspec.json.decode(msgspec.json.encode(run), type=Run).tests == run.tests


def main(kind, *options):
    with tempfile.TemporaryDirectory() as folder:
        seeds = Path(folder, "seeds")
        seeds.mkdir()
        for fixture in FIXTURES.iterdir():
            if (fixture.suffix == ".tap") == (kind == "tap"):
                shutil.copy(fixture, seeds)
        path = Path(folder, f"results.{kind}")
        atheris.Setup([sys.argv[0], str(seeds), "-timeout=5", *options], lambda content: check(path, content))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
