"""The whole site, top to bottom."""

from collections.abc import Mapping

from testledger.archive import Archive
from testledger.history.load import History
from testledger.history.model import StreamHealth
from testledger.model import Stream
from testledger.progress import Progress
from testledger.settings import Settings
from testledger.site.bug_pages import write_bug_pages
from testledger.site.dashboards import write_dashboards
from testledger.site.folder import SiteFolder
from testledger.site.lists import write_run_lists
from testledger.site.pages import Pages
from testledger.site.run_pages import writing_run_pages
from testledger.site.scripts import write_scripts


def write_site(
    folder: SiteFolder,
    archive: Archive,
    history: History,
    health: Mapping[Stream, StreamHealth],
    settings: Settings,
    progress: Progress,
) -> None:
    pages = Pages(folder, settings)
    # Pages before the lists that link to them, so that a site being served seldom has a dead link meanwhile.
    with writing_run_pages(pages, archive, history, progress):
        write_bug_pages(pages, history, progress)
        write_run_lists(pages, history)
        write_dashboards(pages, history, health, progress)
        write_scripts(pages, archive, history, health)
