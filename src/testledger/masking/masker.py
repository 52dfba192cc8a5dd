"""The masking stage."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from testledger.model import MASK, MaskedRun, Run, Step, TestResult
from testledger.model.identity import digest, settle_run_id, settle_test_ids
from testledger.progress import SILENT, Progress
from testledger.settings.schema import MaskingSettings

_KEY = re.compile(r"(?i)token|password|secret|authorization|api.?key|cookie")
_PAIR = re.compile(
    r"(?i)((?:token|password|secret|authorization|api.?key|cookie)\\?[\"']?[=:] ?\\?[\"']?(?:bearer |basic )?"
    r"|bearer |://\w+:)[\w!#%+/-]{6,}"
)


class Masker:
    def __init__(self, settings: MaskingSettings, environ: Mapping[str, str] = os.environ) -> None:
        self._count = 0

    def mask(self, run: Run, progress: Progress = SILENT) -> MaskedRun:
        self._count = 0
        self._walk(run)
        run.masked += self._count
        for test in run.tests:
            if any(step.source for step in test.steps):
                test.version = self.flow_version(test)
        settle_test_ids(run.tests)
        settle_run_id(run)
        return MaskedRun(run)

    def remask(self, run: MaskedRun) -> MaskedRun | None:
        self._count = 0
        self._walk(run)
        run.masked += self._count
        return run if self._count else None

    def mask_text(self, text: str) -> str:
        text, found = _PAIR.subn(rf"\1{MASK}", text)
        self._count += found
        return text

    def flow_version(self, test: TestResult) -> str:
        texts = (test.name, test.description, test.closing, *_written(test.steps))
        return digest(*map(self.mask_text, texts), length=12)

    def _walk(self, value: Any) -> Any:
        if type(value) is str:
            return self.mask_text(value) if value else value
        if isinstance(value, msgspec.Struct):
            for name in value.__struct_fields__:
                setattr(value, name, self._walk(getattr(value, name)))
        elif isinstance(value, dict):
            return {key: MASK if _KEY.search(key) else self._walk(item) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            return type(value)(map(self._walk, value))
        return value


def _written(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        yield step.prose
        yield step.source
        yield from _written(step.steps)
