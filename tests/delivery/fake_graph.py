"""Fakes of Microsoft Graph and SharePoint's upload host. They refuse what Microsoft documents as refused."""

import re
import secrets
from base64 import b64decode, b64encode, urlsafe_b64decode
from dataclasses import dataclass, field
from functools import reduce
from operator import xor
from urllib.parse import quote, unquote

from tests.delivery.loopback import Reply, Service

SITE_HOST = "shop.sharepoint.test"
CONFLICT = "@microsoft.graph.conflictBehavior"
REQUEST_ID = "0f0f0f0f-aaaa-4bbb-8ccc-121212121212"
RESERVED = {".lock", "con", "prn", "aux", "nul", "desktop.ini", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10))}


def error(status, code, message="Refused.", **headers):
    body = {"error": {"code": code, "message": message, "innerError": {"request-id": REQUEST_ID}}}
    return Reply(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def is_refused_name(name):
    return bool(
        re.search(r'[/\\*<>?:|"#%\x00-\x1f]|_vti_|^[~ ]|[. ]$|^$', name.lower())
        or name.lower() in RESERVED
        or len(name) > 255
    )


def checksum(content):
    """QuickXorHash bit by bit, as Microsoft describes it."""
    bits = [0] * 160
    for position in range(160):
        byte = reduce(xor, content[position::160], 0)
        for bit in range(8):
            bits[(11 * position + bit) % 160] ^= byte >> bit & 1
    cells = [sum(bits[8 * cell + bit] << bit for bit in range(8)) for cell in range(20)]
    return b64encode(bytes(map(xor, cells, bytes(12) + len(content).to_bytes(8, "little"), strict=False))).decode()


@dataclass
class Drive:
    name: str
    path: str
    id: str = field(default_factory=lambda: f"b!{secrets.token_urlsafe(12)}")
    files: dict = field(default_factory=dict)
    folders: set = field(default_factory=lambda: {""})
    rewrite: object = bytes  # What the library does to a file as it stores it.

    def url(self, path=""):
        return f"https://{SITE_HOST}{quote(self.path)}/{quote(path)}".rstrip("/")

    def described(self):
        return {"id": self.id, "name": self.name, "webUrl": self.url()}

    def existing(self, path):
        return next((name for name in self.files if name.lower() == path.lower()), None)

    def store(self, path, content):
        known = self.existing(path)
        self.files[known or path] = content = self.rewrite(content)
        parts = path.lower().split("/")
        self.folders |= {"/".join(parts[:depth]) for depth in range(len(parts))}
        item = {"id": "01ITEM", "size": len(content), "webUrl": self.url(known or path)}
        return Reply(200 if known else 201, item | {"file": {"hashes": {"quickXorHash": checksum(content)}}})


class Graph(Service):
    def __init__(self, tls, login, uploads):
        super().__init__(tls)
        self.login, self.uploads = login, uploads
        login.graph_host = self.host
        # The first library of a site is its default.
        self.sites = {
            "": [Drive("Documents", "/Shared Documents")],
            "/sites/qa": [
                Drive("Documents", "/sites/QA/Shared Documents"),
                Drive("Site Assets", "/sites/QA/SiteAssets"),
                Drive("Prüfberichte", "/sites/QA/Test Results"),
            ],
            "/sites/qa/mobile": [Drive("Dokumente", "/sites/QA/Mobile/Freigegebene Dokumente")],
            "/teams/r&d ü": [Drive("Documents", "/teams/R&D ü/Shared Documents")],
        }
        self.granted = set(self.sites)
        self.shared = {}
        self.mailboxes = {"ci@shop.example": []}
        self.makes_parents = True
        self.next_page_host = self.host

    @property
    def files(self):
        """Everything stored, by its path on the server."""
        return {f"{drive.path}/{name}": data for drive in self._drives() for name, data in drive.files.items()}

    def answer(self, request):
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.login.valid:
            return error(401, "InvalidAuthenticationToken")
        if not re.fullmatch(r"(NON)?ISV\|[^|]+\|[^/|]+/\S+", request.headers["User-Agent"]):
            return error(429, "activityLimitReached")
        for method, pattern, action in (
            ("GET", r"/sites/([^/:,]+)(?::(/.+))?", self._site),
            ("GET", r"/sites/[^/,]+,([0-9]+),web/(drives?)", self._libraries),
            ("GET", r"/shares/u!([\w-]+)/driveItem", self._share),
            ("GET", r"/drives/([^/]+)", lambda _, drive: Reply(200, self._drive(drive).described())),
            ("PUT", r"/drives/([^/]+)/root:/([^:]+):/content", self._put),
            ("GET", r"/drives/([^/]+)/root:/([^:]+):/content", self._download),
            ("POST", r"/users/([^/]+)/sendMail", self._send_mail),
            ("POST", r"/drives/([^/]+)/root:/([^:]+):/createUploadSession", self._open_session),
            ("POST", r"/drives/([^/]+)/root(?::/([^:]+):)?/children", self._make_folder),
        ):
            if method == request.method and (found := re.fullmatch(rf"/v1\.0{pattern}", request.path)):
                return action(request, *found.groups(""))
        return error(400, "BadRequest")

    def _drives(self):
        return [drive for drives in self.sites.values() for drive in drives]

    def _drive(self, drive_id):
        return next(drive for drive in self._drives() if drive.id == unquote(drive_id))

    def _site(self, _, host, path):
        if host != SITE_HOST:
            return error(400, "invalidRequest")
        if (path := unquote(path).lower()) not in self.sites:
            return error(404, "itemNotFound")
        if path not in self.granted:
            return error(403, "accessDenied")
        return Reply(200, {"id": f"{host},{list(self.sites).index(path)},web"})

    def _libraries(self, request, site, which):
        drives = list(self.sites.values())[int(site)]
        if which == "drive":
            return Reply(200, drives[0].described())
        pages = [drives[:1], [], drives[1:2], drives[2:]]
        number = int(request.query.get("$skiptoken", "page+0").removeprefix("page+"))
        page = {"value": [drive.described() for drive in pages[number]]}
        if number + 1 < len(pages):
            page["@odata.nextLink"] = f"https://{self.next_page_host}{request.path}?$skiptoken=page%2B{number + 1}"
        return Reply(200, page)

    def _share(self, _, token):
        if (link := urlsafe_b64decode(token + "==").decode()) not in self.shared:
            return error(403, "accessDenied")
        drive, path, facet = self.shared[link]
        return Reply(200, {"webUrl": drive.url(path), "parentReference": {"driveId": drive.id}, facet: {}})

    def _refusal(self, drive, names, behaviour):
        path = "/".join(names)
        if any(map(is_refused_name, names)) or names[0].lower() == "forms" or len(f"{drive.path}/{path}") > 400:
            return error(400, "invalidRequest")
        if not self.makes_parents and "/".join(names[:-1]).lower() not in drive.folders:
            return error(409, "conflict")
        if path.lower() in drive.folders or (drive.existing(path) and behaviour != "replace"):
            return error(409, "NameAlreadyExists")
        return None

    def _put(self, request, drive_id, path):
        drive, names = self._drive(drive_id), [unquote(name) for name in path.split("/")]
        if len(request.body) > 4 * 1024**2:
            return error(413, "maxRequestLength")
        # Stricter than Graph, whose default differs between the two ways to upload: it must be stated.
        return self._refusal(drive, names, request.query.get(CONFLICT)) or drive.store("/".join(names), request.body)

    def _download(self, _, drive_id, path):
        if (content := self._drive(drive_id).files.get(unquote(path))) is None:
            return error(404, "itemNotFound")
        return Reply(302, headers={"Location": self.uploads.offer(content)})

    def _send_mail(self, request, user):
        if unquote(user) not in self.mailboxes:
            return error(404, "ErrorInvalidUser")
        if len(request.body) > 4 * 1024**2:
            return error(413, "RequestEntityTooLarge")
        if request.headers["Content-Type"] != "text/plain" or not re.fullmatch(rb"[A-Za-z0-9+/]+=*", request.body):
            return error(400, "ErrorMimeContentInvalidBase64String")
        self.mailboxes[unquote(user)].append(b64decode(request.body))
        return Reply(202)

    def _open_session(self, request, drive_id, path):
        drive, names = self._drive(drive_id), [unquote(name) for name in path.split("/")]
        if refusal := self._refusal(drive, names, request.json.get("item", {}).get(CONFLICT, "fail")):
            return refusal
        return Reply(200, {"uploadUrl": self.uploads.open(drive, "/".join(names)), "nextExpectedRanges": ["0-"]})

    def _make_folder(self, request, drive_id, parent):
        drive, names = self._drive(drive_id), [*filter(None, map(unquote, parent.split("/"))), request.json["name"]]
        if request.json.get("folder") != {} or request.json.get(CONFLICT) != "fail":
            return error(400, "invalidRequest")
        if refusal := self._refusal(drive, names, "fail"):
            return refusal
        drive.folders.add("/".join(names).lower())
        return Reply(201, {"id": "01FOLDER"})


@dataclass
class Session:
    drive: Drive
    path: str
    total: int | None = None
    received: bytes = b""


class Uploads(Service):
    def __init__(self, tls):
        super().__init__(tls)
        self.sessions = {}
        self.downloads = {}
        self.issued = []

    def open(self, drive, path):
        self.issued.append(secrets.token_urlsafe())
        self.sessions[self.issued[-1]] = Session(drive, path)
        return f"https://{self.host}/_api/v2.0/uploadSession?tempauth={self.issued[-1]}"

    def offer(self, content):
        self.issued.append(secrets.token_urlsafe())
        self.downloads[self.issued[-1]] = content
        return f"https://{self.host}/_layouts/15/download.aspx?tempauth={self.issued[-1]}"

    def answer(self, request):
        key = request.query.get("tempauth")
        if "Authorization" in request.headers:
            return error(401, "unauthenticated")
        if key in self.downloads:
            return Reply(200, self.downloads[key].decode())
        if key not in self.sessions:
            return error(404, "itemNotFound", f"No session {key}.")
        if request.method == "DELETE":
            del self.sessions[key]
            return Reply(204)
        return self._chunk(request, key) if request.method == "PUT" else self._state(200, self.sessions[key])

    def _chunk(self, request, key):
        session = self.sessions[key]
        if not (stated := re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", request.headers.get("Content-Range", ""))):
            return error(400, "invalidRequest")
        first, last, total = map(int, stated.groups())
        size = len(request.body)
        session.total = session.total or total
        if size != last - first + 1 or last >= total or total != session.total or size >= 60 * 1024**2:
            return error(400, "invalidRequest")
        if last + 1 < total and size % 327_680:
            return error(400, "invalidRange")
        if first != len(session.received):
            return error(416, "invalidRange")
        session.received += request.body
        if last + 1 < total:
            return self._state(202, session)
        del self.sessions[key]
        return session.drive.store(session.path, session.received)

    def _state(self, status, session):
        return Reply(status, {"nextExpectedRanges": [f"{len(session.received)}-"]})
