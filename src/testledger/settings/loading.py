"""Finding, merging and checking settings."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin
lazy import tomllib
lazy from difflib import get_close_matches

lazy from pydantic import TypeAdapter, ValidationError
lazy from pydantic_core import ErrorDetails

from testledger.errors import LedgerError, os_errors_explained
from testledger.files import decode
from testledger.settings.schema import Settings, Within

Table = dict[str, Any]

PREFIX = "TESTLEDGER_"
RUN_VARIABLES = (
    "run_id",
    "shard",
    "started",
    "branch",
    "commit",
    "tag",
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
_PLAIN = (Path, str, bool)
_EXPECTED = {
    "tuple_type": "it should be a list",
    "dataclass_type": "it should be a table",
    "dict_type": "it should be a table",
    "string_type": "it should be text",
    "path_type": "it should be a path",
}


@os_errors_explained()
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
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise LedgerError(
            f"{path} is not valid TOML: {error}. Correct that line. Text needs straight quotes, "
            "and a path or pattern with backslashes needs single ones, as in 'C:\\reports'."
        ) from None
    # A file that has settings both inside and outside [tool.testledger] is refused, as half of them would be lost.
    if path.name == "pyproject.toml" or ("tool" in table and table.keys().isdisjoint(Settings.__annotations__)):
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
            table[name] = path.parent / os.path.expanduser(value.replace("\\", "/"))  # noqa: PTH111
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


def setting_types(section: Any = Settings) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each setting's path, such as ("check", "only_new"), and its type."""
    for setting in fields(section):
        if is_dataclass(setting.type):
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


def _as_given(section: Any, table: Table) -> Any:
    """The section with these values, if each is valid as it stands; else None, and pydantic converts or refuses them.

    Flags are of that kind, and importing pydantic takes as long as writing a small report.
    """
    types = {setting.name: setting.type for setting in fields(section)}
    values = {}
    for name, value in table.items():
        if isinstance(value, dict) and is_dataclass(types.get(name)):
            value = _as_given(getattr(section, name), value)
        elif not _is_valid_as(value, types.get(name)):
            value = None
        if value is None:
            return None
        values[name] = value
    return replace(section, **values)


def _is_valid_as(value: object, kind: Any) -> bool:
    if isinstance(kind, TypeAliasType):
        return _is_valid_as(value, kind.__value__)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Union:
        return any(_is_valid_as(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin is Annotated and isinstance(value, int | float):
        number, *limits = arguments
        return type(value) is number and all(isinstance(each, Within) and each.allows(value) for each in limits)
    return kind in _PLAIN and isinstance(value, kind)


def _checked(table: Table, source: str) -> Settings:
    try:
        settings: Settings = _as_given(Settings(), table) or _validator().validate_python(table, extra="forbid")
    except ValidationError as error:
        raise LedgerError(f"{source}: {_explain(error.errors()[0])}") from None
    try:
        _ = settings.zone
    except KeyError, ValueError, OSError:
        raise LedgerError(f"{source}: `time_zone` is not a known zone. Use a name such as Europe/Oslo.") from None
    # Unlike Path.expanduser, this leaves an unknown user's name as it is.
    paths = {name: Path(os.path.expanduser(path)) for name in _PATHS if (path := getattr(settings, name))}  # noqa: PTH111
    return replace(settings, **paths)  # type: ignore[arg-type]


@cache
def _validator() -> TypeAdapter[Settings]:
    return TypeAdapter(Settings)


def _explain(fault: ErrorDetails) -> str:
    """Pydantic's own summary repeats the rejected value, which may be a secret."""
    *parents, key = fault["loc"]
    name = _dotted(fault["loc"])
    if fault["type"] == "unexpected_keyword_argument":
        if parents[:1] != ["masking"] and re.search(_CREDENTIAL, str(key)):
            return f"`{name}` is not a setting. Remove it: credentials come from environment variables only."
        beside = [_dotted([*parents, setting.name]) for setting in fields(_section_at(parents))]
        elsewhere = [".".join(path) for path, _ in setting_types() if path[-1] == key]
        return f"`{name}` is not a setting. {_suggestion(name, elsewhere or beside)}"
    if fault["type"] == "missing":
        return f"`{name}` is missing. Add it and run again."
    if fault["type"] == "literal_error":
        return f"`{name}` must be one of {fault['ctx']['expected']}. Correct it and run again."
    problem = _EXPECTED.get(fault["type"]) or fault["msg"].replace("Input", "it", 1)
    return f"`{name}` is not valid ({problem}). Correct it and run again."


def _dotted(location: Iterable[str | int]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location).lstrip(".")


def _section_at(location: Iterable[str | int]) -> Any:
    section: Any = Settings
    for key in location:
        section = get_args(section)[0] if isinstance(key, int) else section.__annotations__[key]
    return section


def _suggestion(name: str, known: Iterable[str]) -> str:
    return f"Did you mean `{get_close_matches(name, sorted(known), n=1, cutoff=0)[0]}`? Correct or remove it."
