"""The settings that bear on judging, ready to apply."""

from collections.abc import Sequence
from typing import Any

import re2

from testledger.errors import LedgerError
from testledger.history.model import KnownLabel
from testledger.history.modules import Modules
from testledger.history.signature import FailureSignature
from testledger.model import TestResult
from testledger.settings import Settings
from testledger.settings.schema import CauseRule, KnownIssue


class Rules:
    def __init__(self, settings: Settings) -> None:
        self.zone = settings.zone
        self.modules = Modules(settings.modules)
        self._causes = [(_compiled(rule.match, "causes", at), rule) for at, rule in enumerate(settings.causes, 1)]
        self._known = [
            (_compiled(issue.match, "known_issues", at), label_of(issue))
            for at, issue in enumerate(settings.known_issues, 1)
        ]

    def cause_rule(self, signature: FailureSignature) -> CauseRule | None:
        return next((rule for pattern, rule in self._causes if _in_error(pattern, signature)), None)

    def known_label(self, failures: Sequence[tuple[TestResult, FailureSignature]]) -> KnownLabel | None:
        """Only if every failure is known, or a new one could pass the gate under an old one's label."""
        labels = []
        for test, signature in failures if self._known else ():
            matching = (
                label for pattern, label in self._known if pattern.search(test.id) or _in_error(pattern, signature)
            )
            if (label := next(matching, None)) is None:
                return None
            labels.append(label)
        return first_to_expire(labels)


def label_of(issue: KnownIssue) -> KnownLabel:
    return KnownLabel(issue.url, issue.owner, issue.expires, issue.note)


def first_to_expire(labels: Sequence[KnownLabel]) -> KnownLabel | None:
    return min(labels, key=lambda label: (label.expires is None, label.expires), default=None)


def _in_error(pattern: Any, signature: FailureSignature) -> bool:
    texts = (f"{signature.error_type}: {signature.summary}", signature.message, signature.trace)
    return any(pattern.search(text) for text in texts if text)


def _compiled(pattern: str, setting: str, position: int) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise LedgerError(
            f"`match` in entry {position} of the setting `{setting}` is not a valid regular expression. Correct it: "
            "put a backslash before a literal ( [ or *, and use no look-around or back-reference."
        ) from None
