"""Small result files, and intake called as the commands call it."""

import io
import json
import zipfile
from pathlib import Path

from testledger.intake import Labels, collect
from testledger.progress import Progress
from testledger.settings import Settings

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(64))
NOON = "2026-03-02T12:00:00"


class Heard(Progress):
    def __init__(self):
        self.lines = []

    def say(self, message):
        self.lines.append(message)

    warn = say


def write(path, content=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        content = json.dumps(content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def suite(*names, classname="shop.CartTest", at=None, time=0.25, out=""):
    """A name that ends in ! fails."""
    cases = "".join(
        f'<testcase classname="{classname}" name="{name.rstrip("!")}" time="{time}">'
        + ('<failure message="wrong"/>' if name.endswith("!") else "")
        + (f"<system-out>{out}</system-out>" if out else "")
        + "</testcase>"
        for name in names
    )
    stamp = f' timestamp="{at}"' if at else ""
    return f'<testsuite name="{classname}"{stamp}>{cases}</testsuite>'


def native(*tests, **fields):
    return {
        "format": "testledger-run",
        "version": 1,
        "tests": [{"status": "passed", **test} for test in tests],
        **fields,
    }


def allure_result(name, status="passed"):
    return {"uuid": name, "historyId": name, "name": name, "status": status, "start": 1772452800000}


def zipped(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, json.dumps(content) if isinstance(content, dict) else content)
    return buffer.getvalue()


def runs(*inputs, grouping="auto", settings=None, progress=None, environ=None, **labels):
    return list(collect(inputs, Labels(**labels), grouping, settings or Settings(), progress or Heard(), environ or {}))


def one(*inputs, **options):
    (run,) = runs(*inputs, **options)
    return run


def names(run):
    return sorted(test.name for test in run.tests)
