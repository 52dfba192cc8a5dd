"""What every page of the site shares: the frame around it, and the key that says whether it changed."""

from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from testledger.files import code_digest
from testledger.history.owners import Owners
from testledger.render import Renderer
from testledger.settings import Settings
from testledger.site.folder import SiteFolder
from testledger.views.links import FROM_FOLDER, FROM_ROOT

_TABS = {
    "dashboard": ("Dashboard", "index.html"),
    "runs": ("Runs", "runs.html"),
    "verdicts": ("Verdicts", "verdicts.html"),
    "modules": ("Modules", "modules.html"),
    "tests": ("Tests", "flaky.html"),
    "bugs": ("Bugs", "bugs.html"),
    "owners": ("Owners", "owners.html"),
}
# The rest cannot change a page except through the runs and judgements that the page's key already covers.
_SHOWN_SETTINGS = ("title", "time_zone", "site_url", "repository_url", "details", "max_size", "modules")


class Assets(NamedTuple):
    """Named by content, so that no browser keeps an old one."""

    stylesheet: str
    script: str
    logo: str


class Frame:
    """Makes pages without writing them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.renderer = renderer = Renderer(settings)
        stylesheet = renderer.stylesheet(*renderer.names("css", but=("base", "custom"))).encode()
        # Every script sees the functions of site.js. The braces keep its own names to itself.
        scripts = [f"{{\n{renderer.source(f'js/{name}.js')}}}\n" for name in renderer.names("js", but=("site",))]
        script = "".join([renderer.source("js/site.js"), *scripts]).encode()
        logo = renderer.logo
        self._asset_files: dict[str, bytes] = {}
        self._assets = Assets(
            self._asset("site.css", stylesheet),
            self._asset("site.js", script),
            self._asset(f"logo{logo.suffix}", logo.content) if logo else "",
        )
        self.owners = Owners(settings)
        self.names_owners = any(rule.owner for rule in settings.modules) or self.owners.file is not None
        self._tabs = [(tab, *_TABS[tab]) for tab in settings.tabs if tab != "owners" or self.names_owners]

    def render(self, path: str, template: str, tab: str, /, **context: Any) -> tuple[str, bytes]:
        links = FROM_FOLDER if "/" in path else FROM_ROOT
        frame = {"links": links, "assets": self._assets, "tabs": self._tabs, "current_tab": tab}
        return path, self.renderer.render(f"site/{template}", **frame, **context)

    def _asset(self, name: str, content: bytes) -> str:
        stem, suffix = name.split(".")
        path = f"assets/{stem}-{_digest(content)[:8]}.{suffix}"
        self._asset_files[path] = content
        return path


class Pages(Frame):
    def __init__(self, folder: SiteFolder, settings: Settings) -> None:
        super().__init__(settings)
        self.folder = folder
        folder.changes_only = settings.changes_only
        for path, content in self._asset_files.items():
            folder.write(path, content)
        shown = [getattr(settings, name) for name in _SHOWN_SETTINGS]
        look = [shown, self._tabs, self._assets, _templates(self.renderer), code_digest()]
        self._look = _digest(msgspec.msgpack.encode(look))
        self.code_owners_key = self.key(self.owners.file and self.owners.file.read_bytes())
        self._write_plotly()

    def key(self, *shown: object) -> str:
        """A digest of what some files show, and of everything that decides how they look."""
        return _digest(msgspec.msgpack.encode([self._look, shown]))

    def write(self, path: str, template: str, tab: str, /, **context: Any) -> None:
        self.folder.write(*self.render(path, template, tab, **context))

    def _write_plotly(self) -> None:
        # Only the library's file is needed, and importing the package takes long.
        package = find_spec("plotly")
        assert package and package.origin
        library = Path(package.origin).parent / "package_data" / "plotly.min.js"
        key = self.key(library.stat().st_size)
        self.folder.write_group("plotly", key, lambda: [("assets/plotly.min.js", library.read_bytes())])


def data_script(name: str, value: object) -> bytes:
    """Data for a page's scripts. It arrives by `<script src>`, since a page opened from disk cannot fetch."""
    return b"testledgerData(%b,%b);\n" % (msgspec.json.encode(name), msgspec.json.encode(value))


def _templates(renderer: Renderer) -> list[str]:
    files = [path for folder in renderer.folders for path in sorted(folder.rglob("*")) if path.is_file()]
    return [_digest(path.read_bytes()) for path in files]


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]
