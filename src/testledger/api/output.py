"""Writing a document where the user said, without losing what was there."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from testledger.errors import LedgerError
from testledger.files import write_atomically
lazy from testledger import readers
lazy from testledger.intake import folders, names, source_runs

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
    real = folders.real(path)
    if real.name in folders.OUR_MARKERS or _is_in_an_archive(real):
        raise LedgerError(f"{path} is a file of an archive or a site, and would be lost. Name another file with -o.")
    for given in inputs:
        if given != "-" and _reaches(str(given), real):
            raise LedgerError(f"{path} is also an input, and would be lost. Name another file with -o.")


def _is_in_an_archive(file: Path) -> bool:
    section = file.parent.parent
    return section.name in ("runs", "attachments") and any(
        (section.parent / name).exists() for name in folders.OUR_MARKERS
    )


def _reaches(given: str, file: Path) -> bool:
    paths, glob_base, _ = folders.expand(given)
    if not glob_base and paths[0].samefile(file):
        return True
    # A report may be written among the results again and again, so only results and what goes with them count.
    return any(file.is_relative_to(folders.real(path)) for path in paths) and _holds_results(file)


def _holds_results(file: Path) -> bool:
    if source_runs.is_written_by_us(file):
        return False
    if file.name == "run.json" or file.suffix == ".zip":
        return True
    for folder in file.parents:
        reader = readers.folder_reader(folder, folders.list_folder(folder, folder).files)
        # A page is a report, also where the runner put one of that name.
        if (
            reader
            and reader.owns(file.name)
            and file.suffix != ".html"
            and (reader.IS_WHOLE_RUN or folder == file.parent)
        ):
            return True
    with suppress(LedgerError):  # Damaged results are results.
        return names.may_hold_results(file.name) and readers.read_file(file, file.name) is not None
    return True
