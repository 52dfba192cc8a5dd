"""Writing a document where the user said, without losing what was there."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from testledger.errors import LedgerError
from testledger.files import write_atomically
from testledger.intake import discovery, names, tree
from testledger.intake.reading import WRITTEN_BY_US
from testledger.progress import SILENT
from testledger.readers import read_file

Output = str | Path | BinaryIO | None


def names_a_folder(output: str | Path | None) -> bool:
    return bool(output) and (str(output).endswith(("/", "\\")) or Path(str(output)).is_dir())


def write_named(path: Path, chunks: Iterable[bytes]) -> None:
    """Links, pipes and devices such as /dev/null are written to, as a shell would, and never replaced."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        content = b"".join(chunks)
        try:
            path.write_bytes(content)
        except OSError as error:
            raise LedgerError.from_os_error(error, path) from None
    else:
        write_atomically(path, chunks)


def refuse_to_lose(path: Path, inputs: Sequence[str | Path] = ()) -> None:
    if not path.is_file():
        return
    real = tree.real(path)
    if real.name in tree.OUR_MARKERS or _is_in_an_archive(real):
        raise LedgerError(f"{path} is a file of an archive or a site, and would be lost. Name another file with -o.")
    for given in inputs:
        if given != "-" and _reaches(str(given), real):
            raise LedgerError(f"{path} is also an input, and would be lost. Name another file with -o.")


def _is_in_an_archive(file: Path) -> bool:
    section = file.parent.parent
    return section.name in ("runs", "attachments") and any(
        (section.parent / name).exists() for name in tree.OUR_MARKERS
    )


def _reaches(given: str, file: Path) -> bool:
    paths, reached = discovery.paths_for(given, SILENT)
    if reached is discovery.Reached.NAMED and paths[0].samefile(file):
        return True
    # A report may be written among the results again and again, so only results and what goes with them count.
    return any(file.is_relative_to(tree.real(path)) for path in paths) and _holds_results(file)


def _holds_results(file: Path) -> bool:
    with file.open("rb") as stream:
        if re.search(WRITTEN_BY_US, stream.read(400)):
            return False
    if file.name == "run.json" or file.suffix == ".zip" or names.belongs_to_allure(file.name):
        return True
    if file.suffix == ".md":
        from testledger.readers import ronsel

        return any(map(ronsel.recognises, file.parents))
    with suppress(LedgerError):  # Damaged results are results.
        return names.may_hold_results(file.name) and read_file(file, file.name) is not None
    return True
