"""Choosing the runs that a command is about: those in its inputs, or one from the archive."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

from testledger import intake
from testledger.errors import LedgerError
from testledger.history import judge_alone
from testledger.history.judgements import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.masking import Masker
from testledger.model import MaskedRun, Run
from testledger.progress import Progress
from testledger.settings import Settings

Inputs = str | Path | Sequence[str | Path]
NO_LABELS = Labels()


class Selected(NamedTuple):
    run: MaskedRun
    judged: JudgedRun
    stored: bool = False  # Only then has it a page on the site.


def as_list(inputs: Inputs) -> list[str | Path]:
    return [inputs] if isinstance(inputs, str | Path) else list(inputs)


def select_runs(
    inputs: Inputs,
    run_id: str | None,
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    with_history: bool,
    progress: Progress,
) -> Iterator[Selected]:
    """Nothing is added to the archive."""
    named = as_list(inputs)
    if bool(named) == bool(run_id):
        raise LedgerError("Name either result files or a stored run, as in `results.xml` or `--run latest`.")
    if run_id:
        yield select_stored(run_id, settings, progress)
        return
    masker = Masker(settings.masking)
    is_stored = stored_test(settings) if with_history else None
    for run in intake.collect(named, labels, grouping, settings, progress, is_stored=is_stored):
        masked = masker.mask(run, progress)
        for notice in masked.notices:
            progress.warn(notice)
        if with_history:
            from testledger.archive import Archive
            from testledger.history.replay import judge_beside

            yield Selected(masked, judge_beside(masked, Archive(settings.archive), settings, progress))
        else:
            yield Selected(masked, judge_alone(masked, settings))


def select_stored(run_id: str, settings: Settings, progress: Progress) -> Selected:
    from testledger.archive import Archive
    from testledger.history.replay import history_of
    from testledger.site.run_pages import load_with_attachments

    archive = Archive(settings.archive)
    stored = archive.find(run_id)
    run = load_with_attachments(archive, stored, "all")
    return Selected(run, history_of(archive, settings, progress).run(stored.info.id), stored=True)


def stored_test(settings: Settings) -> Callable[[Run], bool]:
    """Tells whether the archive already holds an unmasked run."""

    def is_stored(run: Run) -> bool:
        from testledger.archive import Archive

        if not (settings.archive / "testledger-archive.json").exists():
            return False
        return Archive(settings.archive).holds(Masker(settings.masking).mask(deepcopy(run)))

    return is_stored
