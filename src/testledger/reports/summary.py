"""A run or a digest as Markdown, for job summaries and pull requests."""

from testledger.history.model import JudgedRun
from testledger.model import MaskedRun
from testledger.model.text import for_log
from testledger.render import Renderer
from testledger.settings import Settings
from testledger.views.causes import within
from testledger.views.links import Links
from testledger.views.run import Detail, RunView

COMMENT_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters.
MOST_FAILURES = 200
BRIEF = Detail(passing_evidence=False, test_list=False, squares=False, full_failures=False, most_modules=20)


def brief_view(run: MaskedRun, judged: JudgedRun, links: Links, settings: Settings) -> RunView:
    return RunView(run, judged, links, settings, BRIEF, lambda _: "")


def run_markdown(run: MaskedRun, judged: JudgedRun, links: Links, settings: Settings, max_bytes: int) -> str:
    """Lists fewer and fewer failures until it fits; empty if even the verdict does not."""
    view, renderer = brief_view(run, judged, links, settings), Renderer(settings)
    for listed in (MOST_FAILURES, 100, 50, 25, 10, 5, 1, 0):
        portions = within(judged.causes, listed, listed)
        unlisted = max(judged.totals.failed - listed, 0)
        markdown = for_log(renderer.render("markdown/run.md", view=view, portions=portions, unlisted=unlisted).decode())
        if len(markdown.encode()) <= max_bytes:
            return markdown
    return ""
