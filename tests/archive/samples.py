"""Small runs and archives for the archive's tests."""

import json
from copy import deepcopy
from datetime import UTC, datetime, timedelta

from arro3.io import read_parquet
from msgspec.structs import replace

from testledger.archive import Archive, layout, parquet
from testledger.archive.prune import Retention, prune
from testledger.archive.storage import Folder
from testledger.masking import Masker
from testledger.model import Attachment, Run, RunInfo, Status, TestResult
from testledger.progress import SILENT
from testledger.settings import Settings
from testledger.settings.schema import MaskingSettings

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
# No default rule takes these for secrets.
PLUM, PEAR = "plum-7741-orchard", "pear-9310-orchard"
PLUM_RULE, PEAR_RULE = r"plum-\d+-orchard", r"pear-\d+-orchard"


def passed(name, **fields):
    return TestResult(name, Status.PASSED, **{"suite": "shop.cart", "duration": 0.25, **fields})


def failed(name, **fields):
    return replace(passed(name, **{"message": f"{name} broke", **fields}), status=Status.FAILED)


def picture(data):
    return (Attachment("screen.png", "image/png", data=data),)


def a_run(*tests, day=0, rules=(), crashed=None, uploads=(), **info):
    info = RunInfo(**{"started": START + timedelta(days=day), **info})
    run = Run(deepcopy(list(tests)), info, crashed=crashed, uploads=uploads)
    return Masker(MaskingSettings(patterns=rules), {}).mask(run)


def a_part(*tests, id="build-7", **details):
    return a_run(*tests, id=id, id_from="flag", **details)


def a_source(*tests, id="flows-1", **details):
    return a_run(*tests, id=id, id_from="source", **details)


def archive_of(path, *runs):
    archive = Archive(path, create=True)
    for run in runs:
        archive.add(run)
    return archive


def settings_for(archive, *rules):
    return Settings(archive=archive.path, masking=MaskingSettings(patterns=rules))


def loaded(archive):
    """Every run, without its time of arrival."""
    listing = archive.listing()
    assert not listing.damaged
    return [replace(archive.load(run), info=replace(run.info, added=None)) for run in listing.runs]


def drop(archive, keep=0, before=None):
    """Prunes without sparing the runs of open bugs."""
    retention = Retention(before, keep, None, datetime.now(UTC))
    return prune(Folder(archive.path), retention, spare=(), logs_only=False, dry_run=False, progress=SILENT)


def latest(archive):
    return archive.listing().runs[-1]


def by_id(archive, run_id):
    (run,) = [run for run in archive.listing().runs if run_id in (run.info.id, run.long_id)]
    return run


def statuses(archive):
    return [sorted(f"{test.name} {test.status}" for test in run.tests) for run in loaded(archive)]


def files(path):
    found = (file for file in path.rglob("*") if file.is_file())
    named = {file.relative_to(path).as_posix(): file for file in found}
    return {name: file.read_bytes() for name, file in named.items() if not name.startswith(".")}


def all_text(path):
    """Everything on disk, unpacked, whether or not it is current."""
    texts = []
    for name, content in files(path).items():
        if name.endswith(".parquet"):
            texts += [str(column.to_pylist()) for column in read_parquet(content).read_all().columns]
            texts.append(parquet.decode(content, name[:-8], "all").output)
        else:
            texts.append(
                (layout.unpack_attachment(name, content) if name.endswith(".gz") else content).decode("latin-1")
            )
    return "\n".join(texts)


def flip_a_bit(path, at=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 1
    path.write_bytes(content)


def write_results(path, *tests, day=0):
    """A file in the native format, for the real commands. Tests are (name, status) pairs."""
    entries = [{"name": name, "status": status, "duration": 0.5} for name, status in tests]
    started = (START + timedelta(days=day)).isoformat()
    path.write_text(json.dumps({"format": "testledger-run", "version": 1, "started": started, "tests": entries}))
    return path
