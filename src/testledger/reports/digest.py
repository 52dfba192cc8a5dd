"""The dashboard of a period as one HTML file, as Markdown and as a draft email."""

from testledger.model.text import for_log
from testledger.render import Renderer
from testledger.settings import Settings
from testledger.views.dashboard import Dashboard
lazy from testledger.reports.mail import draft_message


def digest_page(dashboard: Dashboard, settings: Settings, *, images: bool = True) -> bytes:
    renderer = Renderer(settings)
    return renderer.render(
        "standalone/digest.html",
        dashboard=dashboard,
        stylesheet=renderer.stylesheet("dashboard"),
        logo_url=renderer.logo.data_url if renderer.logo and images else "",
    )


def digest_markdown(dashboard: Dashboard, settings: Settings) -> str:
    return for_log(Renderer(settings).render("markdown/digest.md", dashboard=dashboard).decode())


def digest_draft(dashboard: Dashboard, settings: Settings) -> bytes:
    renderer = Renderer(settings)
    text, body = (renderer.render(name, dashboard=dashboard) for name in ("mail/digest.txt", "mail/digest.html"))
    page = digest_page(dashboard, settings, images=False)
    title = f"{settings.title} ({dashboard.scope})" if dashboard.scope else settings.title
    return draft_message(f"{title}: {dashboard.headline.text}", text, body, "test-digest.html", page)
