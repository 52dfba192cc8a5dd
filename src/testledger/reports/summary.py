"""A run as Markdown, for job summaries and pull requests."""

from typing import Any

from testledger.history.model import JudgedRun
from testledger.model import MaskedRun
from testledger.model.text import for_log
from testledger.render import Renderer
from testledger.settings import Settings
from testledger.views.links import Links
from testledger.views.run import RunView

COMMENT_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters.
MOST_MODULES = 20


def brief_context(view: RunView, listed: int) -> dict[str, Any]:
    """For a template that names at most so many failures, and as many tests in each further section."""
    failures = view.failures.by_priority
    return {
        "view": view,
        "cards": view.failures.cards(test.id for test in failures[:listed]),
        "listed": listed,
        "unlisted": len(failures[listed:]),
        "modules": list(view.module_totals(MOST_MODULES)),
        "more_modules": max(len(view.judged.modules) - MOST_MODULES, 0),
    }


def run_markdown(run: MaskedRun, judged: JudgedRun, links: Links, settings: Settings, max_bytes: int) -> str:
    """Lists fewer and fewer failures until it fits; empty if even the verdict does not."""
    view, renderer = RunView(run, judged, links, settings), Renderer(settings)
    for listed in (200, 100, 50, 25, 10, 5, 1, 0):
        markdown = for_log(renderer.render("markdown/run.md", **brief_context(view, listed)).decode())
        if len(markdown.encode()) <= max_bytes:
            return markdown
    return ""
