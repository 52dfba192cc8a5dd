"""Finding, merging and checking settings."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from testledger.errors import LedgerError
from testledger.files import decode
from testledger.settings.schema import Settings
from testledger.settings.section import Section

Table = dict[str, Any]

PREFIX = "TESTLEDGER_"
RUN_VARIABLES = (
    "run_id",
    "shard",
    "started",
    "branch",
    "commit",
    "environment",
    "kind",
    "trigger",
    "build",
    "build_url",
)
"""Variables that stand for flags describing one run. The command line reads them, so they are no settings."""
_ABOUT_THE_PROGRAM = ("version", "ref", "package", "home", "bin", "cmd")
"""CI scripts use such variables to install and find testledger itself."""
_CREDENTIAL = "(?i)secret|password|token|key$|certificate"
_PATHS = ("archive", "out", "logo", "templates", "source_root")


def load_settings(
    file: Path | str | None = None, environ: Mapping[str, str] | None = None, **overrides: Any
) -> Settings:
    """Overrides, then TESTLEDGER_* variables, then the file, then defaults. An override of None is not one."""
    environ = os.environ if environ is None else environ
    layers = [_from_file(file or environ.get(f"{PREFIX}CONFIG")), *_from_variables(environ), ("The options", overrides)]
    merged: Table = {}
    settings = Settings()
    # Checked after each layer, so that an error names the place to correct.
    for source, table in layers:
        if table := _without_none(table):
            merged = _merge(merged, table)
            settings = _checked(merged, source)
    return settings


def _from_file(named: Path | str | None) -> tuple[str, Table]:
    if named and (Path(named).is_dir() or not Path(named).exists()):
        problem = "is a folder" if Path(named).is_dir() else "does not exist"
        raise LedgerError(f"The settings file {named} {problem}. Correct the path given to --config.")
    for path in [Path(named)] if named else [Path("testledger.toml"), Path("pyproject.toml")]:
        if named or path.is_file():
            text = decode(path.read_bytes())
            if path.name != "pyproject.toml" or "testledger" in text:
                return str(path), _parse(text, path)
    return "", {}


def _parse(text: str, path: Path) -> Table:
    import tomllib

    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise LedgerError(
            f"{path} is not valid TOML: {error}. Correct that line. Text needs straight quotes, "
            "and a path or pattern with backslashes needs single ones, as in 'C:\\reports'."
        ) from None
    # A file that has settings both inside and outside [tool.testledger] is refused, as half of them would be lost.
    if path.name == "pyproject.toml" or ("tool" in table and table.keys().isdisjoint(Settings.__struct_fields__)):
        for key in ("tool", "testledger"):
            if not isinstance(table := table.get(key, {}), dict):
                raise LedgerError(f"{path}: `{key}` must be a table. Put the settings under [tool.testledger].")
    elif "tool" in table:
        raise LedgerError(f"{path} has settings outside its [tool.testledger] table. Remove that heading.")
    for name in _PATHS:
        if isinstance(value := table.get(name), str):
            if not value.isprintable():
                raise LedgerError(
                    f"{path}: a backslash in `{name}` was read as an escape. Use single quotes around it."
                )
            table[name] = path.parent / _to_path(Path, value.replace("\\", "/"))
    return table


def _from_variables(environ: Mapping[str, str]) -> Iterator[tuple[str, Table]]:
    others = {f"{PREFIX}{name.upper()}" for name in (*RUN_VARIABLES, "config", *_ABOUT_THE_PROGRAM)}
    given = sorted(name for name, value in environ.items() if name.startswith(PREFIX) and value and name not in others)
    if not given:
        return
    known = {PREFIX + "_".join(path).upper(): (path, kind) for path, kind in setting_types()}
    for name in given:
        if name not in known and re.search(_CREDENTIAL, name) and "MASKING" not in name:
            raise LedgerError(f"The variable {name} is not a setting. Rename it, as in AZURE_CLIENT_SECRET.")
        if name not in known:
            raise LedgerError(f"The variable {name} is not a setting. {_suggestion(name, [*known, *others])}")
        path, kind = known[name]
        value: Any = environ[name]
        if get_origin(kind) is tuple:
            # A comma within brackets, as in \d{4,6}, belongs to a pattern.
            value = [item.strip() for item in re.split(r",(?![^{[]*[]}])", value) if item.strip()]
        for key in reversed(path):
            value = {key: value}
        yield f"The variable {name}", value


def setting_types(section: type[Section] = Settings) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each setting's path, such as ("check", "only_new"), and its type."""
    for setting in msgspec.structs.fields(section):
        if isinstance(setting.type, type) and issubclass(setting.type, Section):
            yield from (((setting.name, *path), kind) for path, kind in setting_types(setting.type))
        else:
            yield (setting.name,), setting.type


def _without_none(table: Table) -> Table:
    cleaned = {key: _without_none(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in cleaned.items() if value is not None and value != {}}


def _merge(under: Table, over: Table) -> Table:
    nested = {
        key: _merge(under[key], value)
        for key, value in over.items()
        if isinstance(value, dict) and isinstance(under.get(key), dict)
    }
    return under | over | nested


def _checked(table: Table, source: str) -> Settings:
    try:
        settings = msgspec.convert(table, Settings, strict=False, dec_hook=_to_path)
    except msgspec.ValidationError as error:
        raise LedgerError(f"{source}: {_explain(str(error))}") from None
    try:
        _ = settings.zone
    except (KeyError, ValueError, OSError):
        raise LedgerError(f"{source}: `time_zone` is not a known zone. Use a name such as Europe/Oslo.") from None
    return settings


def _to_path(_: type, value: object) -> Path:
    if not isinstance(value, str | Path):
        raise TypeError("Expected a path")
    return Path(os.path.expanduser(value))  # noqa: PTH111  # Leaves an unknown user's name as it is.


def _explain(problem: str) -> str:
    """Reword msgspec's message, which may quote a rejected value and so a secret."""
    fault, _, place = problem.partition(" - at `$")
    where = place.strip(".`")
    kind = _type_at(where)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", fault, re.DOTALL):
        name = f"{where}.{unknown[1]}".lstrip(".")
        if where in ("", "sharepoint") and re.search(_CREDENTIAL, unknown[1]):
            return f"`{name}` is not a setting. Remove it: credentials come from environment variables only."
        beside = [f"{where}.{field}".lstrip(".") for field in kind.__struct_fields__]
        elsewhere = [".".join(path) for path, _ in setting_types() if path[-1] == unknown[1]]
        return f"`{name}` is not a setting. {_suggestion(name, elsewhere or beside)}"
    if fault.startswith("Invalid enum value"):
        return f"`{where}` must be one of {', '.join(get_args(kind))}. Correct it and run again."
    fault = fault.replace("`object`", "a table").replace("`array`", "a list").replace("`str`", "text")
    return f"`{where}` is not valid ({fault[0].lower()}{fault[1:]}). Correct it and run again."


def _type_at(place: str) -> Any:
    kind: Any = Settings
    for key in re.findall(r"\w+", place):
        fields = {} if key.isdigit() else {field.name: field.type for field in msgspec.structs.fields(kind)}
        kind = fields[key] if fields else get_args(kind)[0]
    return kind


def _suggestion(name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return f"Did you mean `{get_close_matches(name, sorted(known), n=1, cutoff=0)[0]}`? Correct or remove it."
