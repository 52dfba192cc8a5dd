"""Flags that several commands share, and how flags become settings."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from testledger.api.job import masker_for
from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError
from testledger.intake import Labels
from testledger.settings import Settings, load_settings
from testledger.settings.loading import PREFIX

type Command = Callable[..., Any]
type Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path)
_MOST_PROCESSES = 4  # Unless the settings say more: each holds a run in memory.
_SETTING = "setting__"
_LABELS = {
    "run_id": ("ID", "Jobs that pass the same id add parts to one run."),
    "shard": ("NAME", "This job's part of the run. On a CI host it needs no --run-id."),
    "started": ("TIME", "When the run began, as ISO 8601. UTC unless it names a zone."),
    "branch": ("NAME", "The branch that was tested."),
    "commit": ("SHA", "The commit that was tested."),
    "tag": ("NAME", "The tag that was tested, which makes its build a release."),
    "environment": ("NAME", "Where the tests ran, such as staging."),
    "kind": ("NAME", "A label such as unit, integration, e2e or release."),
    "trigger": ("NAME", "What started the run, such as push or schedule."),
    "build": ("NUMBER", "The CI build's number."),
    "build_url": ("URL", "The CI build's page."),
}


def setting_option(flag: str, setting: str, **attributes: Any) -> Decorator:
    """A flag that overrides a setting, such as "check.only_new". Needs `with_settings` below it."""
    return click.option(flag, _SETTING + setting.replace(".", "__"), default=None, **attributes)


def format_option(formats: Iterable[str]) -> Decorator:
    choice = click.Choice(list(formats), case_sensitive=False)
    return click.option("--format", type=choice, help="[default: by the ending of -o, else html]")


def was_given(setting: str) -> bool:
    return click.get_current_context().params.get(_SETTING + setting.replace(".", "__")) is not None


def with_settings(command: Command) -> Command:
    """Passes `settings` and `terminal` to the command, in place of the flags that made them."""

    @click.option("--config", type=PATH, metavar="FILE", help="The settings file. [default: testledger.toml]")
    @click.option("-v", "--verbose", is_flag=True, help="Say more, such as which rule masked what and where.")
    @wraps(command)
    def with_settings_loaded(config: Path | None, verbose: bool, **arguments: Any) -> Any:
        overrides: dict[str, Any] = {}
        for name in [name for name in arguments if name.startswith(_SETTING)]:
            table, _, key = name.removeprefix(_SETTING).rpartition("__")
            (overrides.setdefault(table, {}) if table else overrides)[key] = arguments.pop(name)
        settings = load_settings(config, **overrides)
        terminal = click.get_current_context().ensure_object(Terminal)
        terminal.verbose = verbose
        terminal.mask = masker_for(settings).mask_text
        settings = replace(settings, title=terminal.mask(settings.title))
        return command(settings=settings, terminal=terminal, **arguments)

    return with_settings_loaded


archive_option = setting_option(
    "--archive", "archive", type=PATH, metavar="DIR", help="The archive's folder. [default: test-archive]"
)
remote_option = setting_option(
    "--remote", "remote", metavar="URL", help="The shared history: a folder, a bucket, or git+URL#BRANCH."
)
max_size_option = setting_option(
    "--max-size", "max_size", type=float, metavar="MB", help="A standalone report's limit; 0 lifts it. [default: 7]"
)
images_option = setting_option(
    "--images/--no-images", "attachments.images", help="Keep screenshots, although their pixels cannot be masked."
)
source_root_option = setting_option(
    "--source-root", "source_root", type=PATH, metavar="DIR", help="The tests' source, to tell which were edited."
)
run_option = click.option(
    "--run", "run_id", metavar="X", help='Stored runs: an id, a build number, a commit, a tag or "latest".'
)
inputs_argument = click.argument("inputs", nargs=-1, metavar="[INPUT]...")


def label_options(command: Command) -> Command:
    """Passes `labels`: what the flags say about the run."""

    @wraps(command)
    def with_labels(**arguments: Any) -> Any:
        given: dict[str, Any] = {name: arguments.pop(f"label_{name}") or None for name in _LABELS}
        given["started"] = _parse_time(given["started"])
        return command(labels=Labels(**given), **arguments)

    decorated: Command = with_labels
    for name, (metavar, description) in reversed(_LABELS.items()):
        flag, variable = f"--{name.replace('_', '-')}", PREFIX + name.upper()
        decorated = click.option(flag, f"label_{name}", metavar=metavar, envvar=variable, help=description)(decorated)
    return decorated


def stream_options(command: Command) -> Command:
    """Passes `labels`, which here only narrow the stored runs."""

    @click.option("--kind", metavar="NAME", help="Only runs of this kind.")
    @click.option("--environment", metavar="NAME", help="Only runs in this environment.")
    @click.option("--branch", metavar="NAME", help="Only runs of this branch.")
    @wraps(command)
    def with_labels(kind: str | None, environment: str | None, branch: str | None, **arguments: Any) -> Any:
        labels = Labels(kind=kind or None, environment=environment or None, branch=branch or None)
        return command(labels=labels, **arguments)

    return with_labels


def grouping_options(command: Command) -> Command:
    """Passes `grouping`."""

    @click.option("--each", is_flag=True, help="Load old results: one run for every file or subfolder.")
    @click.option("--one-run", is_flag=True, help="Make one run of loose files, however far apart they ran.")
    @wraps(command)
    def with_grouping(each: bool, one_run: bool, **arguments: Any) -> Any:
        if each and one_run:
            raise LedgerError("--each and --one-run contradict each other. Pass one of them.")
        return command(grouping="each" if each else "one_run" if one_run else "auto", **arguments)

    return with_grouping


def send_options(command: Command) -> Command:
    """Passes `send` and `dry_run`, to a command that also takes `format` and `output`."""

    @click.option("--send", is_flag=True, help="Send it by email, as the [mail] settings say, in place of writing it.")
    @click.option("--dry-run", is_flag=True, help="With --send, say what would go to whom, and send nothing.")
    @wraps(command)
    def with_send(send: bool, dry_run: bool, **arguments: Any) -> Any:
        if dry_run and not send:
            raise LedgerError("--dry-run is about sending. Add --send, or remove it.")
        if send and (arguments["output"] or arguments["format"] not in (None, "eml")):
            raise LedgerError("--send sends an email and writes no file. Remove -o and --format.")
        return command(send=send, dry_run=dry_run, **arguments)

    return with_send


def _parse_time(text: str | None) -> datetime | None:
    if not text:
        return None
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).year in range(1970, 3000):
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise LedgerError("--started is not a time. Write it as ISO 8601, such as 2026-12-09T14:30:00Z.")


def with_processes(settings: Settings) -> Settings:
    """A program that starts processes must guard its main module. The command does, but the API cannot know."""
    return replace(settings, processes=settings.processes or min(os.process_cpu_count() or 1, _MOST_PROCESSES))
