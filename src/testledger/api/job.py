"""One command's use of the archive and its remote, and the errors that must wait until the tests are judged."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
lazy from urllib.parse import unquote

from testledger.errors import LedgerError, RemoteError, os_errors_explained
from testledger.masking import Masker
from testledger.progress import Progress
from testledger.settings import Settings, load_settings
from testledger.settings.schema import CheckSettings
lazy from testledger.archive import MARKER, Archive, RemoteDenied, StoredRun, open_remote
lazy from testledger.archive.layout import RECORD
lazy from testledger.archive.storage import Folder, Store


class Job:
    """The archive is opened once, when it is first needed, so that a refused input leaves no folder behind.

    A remote that refuses the job's credentials is only noted, since forks have none. Any other failure of it is kept
    for `finish`, so that the run is still stored here and the gate still decides.
    """

    def __init__(self, settings: Settings | None, progress: Progress, remote: str | None = None) -> None:
        settings = settings or load_settings()
        self.settings = replace(settings, remote=str(remote)) if remote else settings
        self.progress = progress
        self.remote: Store | None = None  # None too once it has failed.
        self.offline_because: LedgerError | None = None
        self.may_save = True
        self.is_saved = False  # Whether the remote has all the runs that are here.
        self._archive: Archive | None = None
        self._errors: list[LedgerError] = []
        try:
            self.remote = open_remote(self.settings.remote) if self.settings.remote else None
        except RemoteDenied as error:
            self.go_offline(error)

    def has_archive(self) -> bool:
        if self._archive is None:
            self.fetch()
        return self._archive is not None or (self.settings.archive / MARKER).exists()

    def archive(self, *, create: bool = False) -> Archive:
        if not self.has_archive() and self.offline_because and not create:
            raise self.offline_because
        self._archive = self._archive or Archive(self.settings.archive, create=create)
        return self._archive

    def is_local(self, run: StoredRun) -> bool:
        """Whether the run was added here, rather than only listed by the remote."""
        folder = Folder(self.settings.archive)
        return any(folder.stamp(record.name + RECORD) is not None for record in run.records)

    def fetch(self) -> None:
        """List the remote. Doing so again shows what other jobs have saved since."""
        if self.remote:
            try:
                self._archive = Archive(self.settings.archive, remote=self.remote)
            except LedgerError as error:
                self.go_offline(error)

    def go_offline(self, error: LedgerError) -> None:
        if self.offline_because:
            return
        self.remote, self.offline_because, self.is_saved = None, error, False
        if isinstance(error, RemoteDenied):
            self.progress.warn(f"{error} Going on without the shared history.")
        else:
            self._errors.append(error)

    def save(self, *, is_pull_request: bool) -> None:
        """Send the remote whatever it lacks."""
        if not (self.may_save and self.has_archive() and (remote := self.remote)):
            return
        if is_pull_request and not self.settings.save_pull_requests:
            self.progress.say(f"A pull request's runs are not saved to {remote} unless `save_pull_requests` is set.")
            return
        is_new = remote.version is None
        self.is_saved = True
        self.save_again()
        if self.is_saved and remote.version is not None:
            self.progress.say(f"Started a new history in {remote}." if is_new else f"{remote} is up to date.")

    def save_again(self) -> None:
        """Send what was written since `save`, such as history's cache. A job that did not save sends nothing."""
        if not self.is_saved:
            return
        self.is_saved = False
        try:
            self.archive().save(pull_requests=self.settings.save_pull_requests)
            self.is_saved = True
        except RemoteDenied as error:
            self.progress.warn(f"{error} The new results are only in {self.settings.archive}.")
        except LedgerError as error:
            self._errors.append(type(error)(f"{error} The new results are safe in {self.settings.archive}."))

    def gate_rules(self) -> CheckSettings:
        """What an earlier job left in the folder may be long out of date, so it excuses nothing."""
        rules = self.settings.check
        strict = replace(rules, only_new=False, allow_flaky=False, allow_known=False, min_pass_rate=None)
        if not self.offline_because or rules == strict:
            return rules
        self.progress.warn("The shared history could not be read, so the gate excuses no failure.")
        return strict

    @contextmanager
    def errors_deferred(self) -> Iterator[None]:
        """For a step whose failure must not stop the others."""
        try:
            with os_errors_explained():
                yield
        except LedgerError as error:
            self._errors.append(error)

    def finish(self, *, tests_failed: bool = False) -> None:
        """Raise what was deferred. A job that tolerates a failed service must still fail with its tests."""
        errors, self._errors = self._errors, []
        messages = list(dict.fromkeys(map(str, errors)))
        if tests_failed:
            for message in messages:
                self.progress.warn(message)
        elif errors:
            kind = RemoteError if all(isinstance(error, RemoteError) for error in errors) else LedgerError
            raise kind("\n".join(messages))


def masker_for(settings: Settings) -> Masker:
    """One that also knows the credentials within the settings: notification URLs, and a token in `remote`."""
    urls = settings.notify.secret_variables(os.environ)
    login = re.search(r"https?://(?:[^/:]*:)?([^/]+)@", settings.remote or "")
    masker = Masker(settings.masking, os.environ | urls | ({"REMOTE_URL_TOKEN": unquote(login[1])} if login else {}))
    for url in urls.values():
        masker.add_secret(url)  # One such as ntfy://topic has no part that looks like a secret.
    return masker
