"""Folder and file names from templates. A value from results cannot add a folder or make a name invalid."""

import re
from collections.abc import Mapping
from datetime import datetime, tzinfo

from testledger.errors import LedgerError
from testledger.history.model import JudgedRun
from testledger.model.ids import digest
from testledger.settings.delivery import SharePointSettings

MAX_PATH_LENGTH = 400
"""SharePoint's limit, which counts the site and the library too."""

RUN_PLACEHOLDERS = ("run_id", "verdict", "environment", "branch", "trigger", "kind", "build", "commit", "date", "time")
DIGEST_PLACEHOLDERS = ("period", "date", "time")
# As ronsel spells them, so that its templates carry over.
_ALIASES = {"runId": "run_id", "status": "verdict"}

_VALUE_LENGTH = 60
_NAME_LENGTH = 255
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_REFUSED_CHARACTERS = re.compile(r'[/\\*<>?:|"#%]')
_RESERVED = re.compile(r"~.*|\.lock|desktop\.ini|(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?", re.IGNORECASE)


def check_templates(settings: SharePointSettings) -> None:
    for setting, known in (
        ("folder", RUN_PLACEHOLDERS),
        ("file_name", RUN_PLACEHOLDERS),
        ("digest_name", DIGEST_PLACEHOLDERS),
    ):
        template = getattr(settings, setting)
        if any(_ALIASES.get(name, name) not in known for name in _PLACEHOLDER.findall(template)):
            choices = ", ".join(f"{{{name}}}" for name in known)
            raise LedgerError(f"`sharepoint.{setting}` has an unknown placeholder. Choose from {choices}.")
        if setting != "folder" and (not template.strip() or re.search(r"[/\\]", template)):
            raise LedgerError(f"`sharepoint.{setting}` must be one file's name. Put folders in `sharepoint.folder`.")


def run_path(judged: JudgedRun, settings: SharePointSettings, zone: tzinfo) -> tuple[str, ...]:
    info = judged.info
    values = {
        "run_id": _unique_name(info.id),
        "verdict": judged.verdict.value,
        "environment": info.environment,
        "branch": info.branch,
        "trigger": info.trigger,
        "kind": info.kind,
        "build": info.build,
        "commit": (info.commit or "")[:12],
        **_date_and_time(judged.ref.started, zone),
    }
    return _path(_folders(settings.folder), settings.file_name, values)


def digest_path(period: str, now: datetime, settings: SharePointSettings, zone: tzinfo) -> tuple[str, ...]:
    """A digest spans runs, so it goes above the first folder that is named after one."""
    folders = _folders(settings.folder)
    fixed = next((depth for depth, folder in enumerate(folders) if _PLACEHOLDER.search(folder)), len(folders))
    return _path(folders[:fixed], settings.digest_name, {"period": period, **_date_and_time(now, zone)})


def within_library(library: tuple[str, ...], path: tuple[str, ...]) -> tuple[str, ...]:
    """Apply the rules that depend on where the library is and on where a folder stands in it."""
    if len(path) > 1 and path[0].lower() == "forms":
        path = (f"_{path[0]}", *path[1:])
    length = len("/".join(("", *library, *path)).encode("utf-16-le")) // 2
    if length > MAX_PATH_LENGTH or max(map(len, path)) > _NAME_LENGTH:
        raise LedgerError(
            f"The path to {path[-1]} is too long: SharePoint allows {MAX_PATH_LENGTH} characters with the site and "
            f"library, and {_NAME_LENGTH} in a name. Shorten `sharepoint.folder` or `file_name`."
        )
    return path


def _date_and_time(moment: datetime, zone: tzinfo) -> dict[str, str]:
    local = moment.astimezone(zone)
    return {"date": f"{local:%Y-%m-%d}", "time": f"{local:%H-%M-%S}"}


def _unique_name(run_id: str) -> str:
    """SharePoint ignores case and we replace characters, so an id that either would change gets a hash added."""
    if len(run_id) <= _VALUE_LENGTH and re.fullmatch(r"[a-z0-9]+([._-][a-z0-9]+)*", run_id) and "_vti" not in run_id:
        return run_id
    return f"{run_id[: _VALUE_LENGTH - 9]}-{digest(run_id, length=8)}"


def _folders(template: str) -> list[str]:
    return [folder for folder in re.split(r"[/\\]", template) if folder.strip(". ")]


def _path(folders: list[str], file_name: str, values: Mapping[str, str | None]) -> tuple[str, ...]:
    def filled(template: str) -> str:
        return _PLACEHOLDER.sub(lambda at: (values[_ALIASES.get(at[1], at[1])] or "none")[:_VALUE_LENGTH], template)

    # The template decides the extension, so that a value cannot choose how the file is served.
    if not file_name.lower().rstrip().endswith((".html", ".htm")):
        file_name += ".html"
    return tuple(_valid_name(filled(template)) for template in (*folders, file_name))


def _valid_name(name: str) -> str:
    name = "".join(letter if letter.isprintable() else "-" for letter in _REFUSED_CHARACTERS.sub("-", name))
    name = name.lstrip().rstrip(". ") or "none"
    name = f"_{name}" if _RESERVED.fullmatch(name) else name
    return re.sub("(?i)(?<=_vti)_", "-", name)
