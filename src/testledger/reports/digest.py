"""The dashboard of a period as one HTML file."""

from testledger.render import Renderer
from testledger.settings import Settings
from testledger.views.dashboard import Dashboard


def digest_page(dashboard: Dashboard, settings: Settings, *, images: bool = True) -> bytes:
    renderer = Renderer(settings)
    return renderer.render(
        "standalone/digest.html",
        dashboard=dashboard,
        stylesheet=renderer.stylesheet("dashboard"),
        logo_url=renderer.logo.data_url if renderer.logo and images else "",
    )
