"""A private folder for unpacked input, which is not yet masked and so must not outlast the command."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# Its input ends when we do, even by a kill that lets us run nothing more.
_SWEEPER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="testledger-") as folder:
        sweeper = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _SWEEPER, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with sweeper:
            try:
                yield Path(folder)
            finally:
                sweeper.kill()  # We are alive to remove the folder ourselves.
