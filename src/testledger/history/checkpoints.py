"""Saved states of the fold, so that one more run costs one more step. They are a cache: any doubt means a replay."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple
from zlib import crc32

import msgspec

from testledger.archive import Archive, StoredRun
from testledger.files import code_digest
from testledger.history.state import Ledger
from testledger.model.ids import digest
from testledger.settings import Settings

# A shard or a slow job changes a recent run, so two older states are kept beside the newest.
_STRIDE = 8
_NEWEST = "history"
_OLDER = ("history-even", "history-odd")


class Progressed(NamedTuple):
    ledger: Ledger
    runs: int  # How many of the listed runs it has been through.
    skipped: list[int]  # The positions of those that were damaged.


class _Checkpoint(msgspec.Struct, array_like=True):
    key: str
    runs: int
    skipped: list[int]
    checksum: int
    ledger: msgspec.Raw


class Checkpoints:
    def __init__(self, archive: Archive, runs: Sequence[StoredRun], default_branch: str, settings: Settings) -> None:
        self._archive = archive
        judging = (settings.time_zone, settings.modules, settings.causes, settings.known_issues)
        # The key at each position stands for all the runs before it.
        self._keys = [digest(code_digest(), default_branch, judging, length=64)]
        for run in runs:
            self._keys.append(sha256(f"{self._keys[-1]}\n{run.info.id}\n{run.content}".encode()).hexdigest())

    def furthest(self) -> Progressed | None:
        newest = self._read(_NEWEST)
        usable = [newest] if newest else filter(None, map(self._read, _OLDER))
        if best := max(usable, key=lambda checkpoint: checkpoint.runs, default=None):
            try:
                return Progressed(msgspec.msgpack.decode(best.ledger, type=Ledger), best.runs, best.skipped)
            except msgspec.DecodeError:
                return None
        return None

    def offer(self, progressed: Progressed) -> None:
        """Saves the state if it is one of those worth keeping."""
        remaining = len(self._keys) - 1 - progressed.runs
        names = [] if remaining else [_NEWEST]
        if progressed.runs % _STRIDE == 0 and remaining < 2 * _STRIDE:
            names.append(_OLDER[progressed.runs // _STRIDE % 2])
        if names:
            ledger = msgspec.msgpack.encode(progressed.ledger)
            key = self._keys[progressed.runs]
            checkpoint = _Checkpoint(key, progressed.runs, progressed.skipped, crc32(ledger), msgspec.Raw(ledger))
            content = msgspec.msgpack.encode(checkpoint)
            for name in names:
                self._archive.write_cache(name, content)

    def _read(self, name: str) -> _Checkpoint | None:
        try:
            checkpoint = msgspec.msgpack.decode(self._archive.read_cache(name) or b"", type=_Checkpoint)
        except msgspec.DecodeError, UnicodeDecodeError:
            return None
        is_ours = self._keys[checkpoint.runs : checkpoint.runs + 1] == [checkpoint.key]
        return checkpoint if is_ours and checkpoint.checksum == crc32(checkpoint.ledger) else None
