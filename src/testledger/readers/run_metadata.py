"""Our run.json, which says where and when the result files beside it were made."""

from pathlib import Path

from testledger.errors import LedgerError
from testledger.model import RunInfo
from testledger.readers.document import Document
from testledger.readers.native_fields import run_info

_OUR_KEYS = {"started", "branch", "commit", "environment", "kind", "trigger", "build", "build_url"}
_KEYS_OF_RESULTS = {"flows", "format", "tests", "exitcode"}


def read(path: Path, label: str) -> RunInfo | None:
    """None if the file only shares the name: ronsel's, a result file, or another tool's."""
    parsed = Document(path, label).json
    raw = parsed.value
    if isinstance(raw, list) or (raw and (raw.keys() & _KEYS_OF_RESULTS or not raw.keys() & _OUR_KEYS)):
        return None
    if raw is None or parsed.cut_off:
        raise LedgerError(
            f"{label} is not valid JSON, so the run's branch and commit are unknown. Correct or remove it."
        )
    return run_info(raw, label)
