"""How long work tells its caller what it is doing."""

from collections.abc import Iterable, Sequence


class Progress:
    """Says nothing. The command line overrides it; so may a program that uses the API."""

    def track[Item](self, items: Sequence[Item], doing: str) -> Iterable[Item]:
        """Yield the items, showing how far the work named by `doing` ("Reading files") has come."""
        return items

    def say(self, message: str) -> None:
        """Something the user should know."""

    def warn(self, message: str) -> None:
        """Something that went wrong without stopping the job."""

    def detail(self, message: str) -> None:
        """Something for a verbose run."""


SILENT = Progress()
