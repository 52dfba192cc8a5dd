"""Shared by the tests of the XML and TAP readers."""

import tempfile
from pathlib import Path

from testledger.model import FAILING
from testledger.readers import read_file

FIXTURES = Path(__file__).parents[1] / "fixtures" / "markup"


def read(content, name="results.xml"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, name)


def read_fixture(name):
    return read_file(FIXTURES / name, name)


def outcomes(run):
    return [(test.name, test.status) for test in run.tests]


def is_red(run):
    return bool(run.crashed) or any(test.status in FAILING for test in run.tests)


def suite(cases, attributes='name="s"'):
    return f"<testsuite {attributes}>{cases}</testsuite>"
