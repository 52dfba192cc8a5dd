"""All that a CI job does after its tests: add, save, gate, tell people, and bring the site up to date."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from testledger.api.add import add_inputs, in_pull_request, read_history
from testledger.api.check import Checked, check_stored, check_without_history, runs_to_check
from testledger.api.job import Job, masker_for
from testledger.api.selection import Inputs, as_list
from testledger.api.stored import LATEST, NO_LABELS, StoredRuns
from testledger.archive import Added, RemoteDenied, StoredRun
from testledger.errors import LedgerError, os_errors_explained
from testledger.history.builds import same_commit
from testledger.history.history import History
from testledger.history.model import JudgedBuild, JudgedRun, StreamHealth
from testledger.intake import Grouping, Labels
from testledger.intake.hosts import from_host
from testledger.model import Stream
from testledger.progress import SILENT, Progress
from testledger.settings import Settings
lazy from testledger.api.notifications import notify_changes
lazy from testledger.api.report import build_summary
lazy from testledger.api.upload import Uploaded, upload_runs
lazy from testledger.delivery import Receipt
lazy from testledger.delivery.comments import find_pull_request, post_comment
lazy from testledger.intake.sources import current_versions
lazy from testledger.reports.summary import COMMENT_BYTES
lazy from testledger.site.build import write_site
lazy from testledger.site.folder import SiteFolder, refuse_foreign


class Steps(NamedTuple):
    check: bool = False
    upload: bool = False
    comment: bool = False
    notify: bool = False
    site: bool = True
    dry_run: bool = False

    @property
    def need_runs(self) -> bool:
        return self.check or self.upload or self.comment or self.notify


class Built(NamedTuple):
    page: Path | None  # The one to open, if the site was built.
    added: list[Added]
    runs: Sequence[JudgedRun] = ()  # Every run on the site, newest first.
    written: int = 0  # Files that changed.
    removed: int = 0
    checked: Checked | None = None
    uploaded: Sequence[Uploaded] = ()
    notified: Sequence[Receipt] = ()
    commented: Receipt | None = None
    build: JudgedBuild | None = None  # The one that was gated or reported.


@os_errors_explained()
def build(
    inputs: Inputs = (),
    *,
    remote: str | None = None,
    check: bool = False,
    upload: bool = False,
    comment: bool = False,
    notify: bool = False,
    site: bool = True,
    dry_run: bool = False,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Built:
    """Add the inputs, if any, save them to the `remote`, and rewrite the pages that changed.

    `check` applies the gate and `upload` sends the reports, of the inputs or else of this CI build or the latest.
    `comment` and `notify` tell of their whole build. A `dry_run` sends nothing, to the remote either.
    One step's failure stops no other. It is raised at the end, or only warned of if the gate failed.
    """
    job = Job(settings, progress, remote)
    built, _ = take_steps(inputs, Steps(check, upload, comment, notify, site, dry_run), labels, grouping, job)
    job.finish(tests_failed=built.checked is not None and not built.checked)
    return built


def take_steps(
    inputs: Inputs, steps: Steps, labels: Labels, grouping: Grouping, job: Job
) -> tuple[Built, StoredRuns | None]:
    """The caller must `finish` the job."""
    settings = job.settings
    job.may_save = not steps.dry_run
    if steps.site and not settings.remote:
        refuse_foreign(settings.out, settings.archive)  # With a remote, the results must be saved regardless.
    built = Built(None, add_inputs(inputs, labels, grouping, job) if as_list(inputs) else [])
    if not built.added and settings.remote:
        # An earlier command of this job may have added the results.
        latest = next(filter(job.is_local, reversed(job.archive().listing().runs)), None)
        job.save(is_pull_request=in_pull_request() or bool(latest and latest.info.pull_request))
    if not (stored := read_history(job)):
        if not built.added and job.offline_because:
            raise job.offline_because
        return built._replace(checked=check_without_history(built.added, job) if steps.check else None), None
    if steps.need_runs:
        with job.errors_deferred():
            built = _gate_and_tell(built, _own_runs(built.added, stored, labels), steps, stored)
    if steps.site:
        with job.errors_deferred():
            built = _with_site(built, stored)
    return built, stored


def _own_runs(added: Sequence[Added], stored: StoredRuns, labels: Labels) -> list[StoredRun]:
    """Those that were added, else those that the labels name, else this CI build, else the latest."""
    if not added:
        return runs_to_check(stored, labels.run_id or _own_build(stored, labels), labels)
    if runs := stored.among(added):
        return runs
    raise LedgerError(f"These results were pruned from {stored.archive.path}. Use `testledger check` on the files.")


def _own_build(stored: StoredRuns, labels: Labels) -> str:
    host = from_host(os.environ)
    commit, number = labels.commit or (host and host.commit), labels.build or (host and host.build)
    if not (commit or number):
        return LATEST
    for plan in reversed(stored.history.plans):
        for info in plan.runs:
            is_own_pipeline = not number or (info.build == number and (not host or info.workflow == host.workflow))
            if is_own_pipeline and (not commit or same_commit(commit, info.commit)):
                return plan.id
    # In a shared history the latest build may be anyone's, and must not pass in place of this one.
    if stored.job.settings.remote:
        raise LedgerError("No results of this build are stored. Name the result files, or a stored run with --run-id.")
    return LATEST


def _gate_and_tell(built: Built, runs: list[StoredRun], steps: Steps, stored: StoredRuns) -> Built:
    job = stored.job
    plans = [stored.history.plan_of(run.info.id) for run in runs]
    built = built._replace(build=stored.build_of(runs[-1]), checked=check_stored(runs, stored) if steps.check else None)
    if steps.upload:
        with job.errors_deferred():
            built = built._replace(uploaded=upload_runs(runs, stored, dry_run=steps.dry_run))
    if steps.comment:
        with job.errors_deferred():
            built = built._replace(commented=_comment(plans[-1].id, built.checked, stored, steps.dry_run))
    if steps.notify:
        with job.errors_deferred():
            built = built._replace(notified=notify_changes(plans, stored, dry_run=steps.dry_run))
    return built


def _comment(build_id: str, checked: Checked | None, stored: StoredRuns, dry_run: bool) -> Receipt | None:
    job = stored.job
    post = partial(post_comment, settings=job.settings.notify, dry_run=dry_run, progress=job.progress)
    if not find_pull_request(os.environ):
        return post("")  # Which says why there is no comment.
    # Of parallel jobs that all save, the last then sees the whole build.
    stored.refresh(fetch=job.is_saved)
    whole = stored.history.build(build_id)
    parts = sum(stored.history.stored[run.info.id].parts for run in whole.all_runs)
    return post(summary_of(whole, checked, stored, COMMENT_BYTES), key=job.settings.title, runs=parts)


def summary_of(whole: JudgedBuild, checked: Checked | None, stored: StoredRuns, max_bytes: int) -> str:
    """The build as Markdown, with the gate's decision if that covers all of it."""
    gated = {run.info.id for run, _ in checked.runs} if checked is not None else set()
    is_decided = gated and gated.issuperset(run.info.id for run in whole.runs)
    decision = f"\n**Quality gate {'passed' if checked else 'failed'}.**\n" if is_decided else ""
    return build_summary(whole, stored, stored.job.settings, max_bytes - len(decision)) + decision


def _with_site(built: Built, stored: StoredRuns) -> Built:
    job, settings = stored.job, stored.job.settings
    refuse_foreign(settings.out, settings.archive)
    try:
        with SiteFolder(settings.out) as folder:
            # Under the site's lock, so that of two builds the later one shows the later archive.
            stored.archive.listing()  # The site needs the older runs too.
            stored.refresh()
            history = stored.history
            write_site(folder, stored.archive, history, current_health(history, settings), settings, job.progress)
    except RemoteDenied:
        if not job.offline_because:
            raise
        job.progress.warn("The site is not built, since it needs runs from the shared history.")
        return built
    job.save_again()  # Any cache that had to be made again.
    page, runs = settings.out / "index.html", history.runs[::-1]
    return built._replace(page=page, runs=runs, written=folder.written, removed=folder.removed)


def current_health(history: History, settings: Settings) -> dict[Stream, StreamHealth]:
    """With a source root, tests edited since their last result count as not run."""
    health = {stream: history.health(stream) for stream in history.streams}
    if settings.source_root:
        flow_version = masker_for(settings).flow_version
        for stream, known in health.items():
            tests = [(test.id, test.suite, test.file, test.version) for test in known.tests]
            health[stream] = history.health(stream, current_versions(tests, settings.source_root, flow_version))
    return health
