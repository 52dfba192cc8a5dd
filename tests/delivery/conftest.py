import os
import socket
import ssl
import warnings
from contextlib import closing
from datetime import UTC

import pytest

from testledger.delivery import http
from testledger.delivery.sharepoint import SharePoint
from testledger.progress import Progress
from testledger.settings.delivery import SharePointSettings
from tests.delivery.fake_graph import SITE_HOST, Graph, Uploads
from tests.delivery.fake_sign_in import CLIENT, TENANT, GitHub, Login
from tests.delivery.loopback import Certificate


class Transcript(Progress):
    def __init__(self):
        self.lines = []
        self.warnings = []

    def say(self, message):
        self.lines.append(message)

    def warn(self, message):
        self.warnings.append(message)

    @property
    def text(self):
        return "\n".join(self.lines + self.warnings)


class Tenant:
    """The fakes together, with the settings and variables that lead to them."""

    def __init__(self, tls, certificate, network, waits):
        self.github = GitHub(tls)
        self.login = Login(tls, self.github, certificate)
        self.uploads = Uploads(tls)
        self.graph = Graph(tls, self.login, self.uploads)
        self.network = network
        self.environ = {"AZURE_CLIENT_SECRET": self.login.secret}
        self.settings = {
            "site_url": f"https://{SITE_HOST}/sites/QA",
            "tenant_id": TENANT,
            "client_id": CLIENT,
            "login_host": self.login.host,
            "graph_host": self.graph.host,
        }
        self.progress = Transcript()
        self.waits = waits

    @property
    def services(self):
        return (self.github, self.login, self.graph, self.uploads)

    def destination(self, **settings):
        target = SharePoint(SharePointSettings(**self.settings | settings), UTC, self.environ, self.progress)
        target.open()
        return closing(target)

    def put(self, content=b"<p>report", path=("Reports", "run.html"), **settings):
        with self.destination(**settings) as destination:
            return destination.put(path, content)

    def failure(self, kind, *args, **options):
        """The message of the error that `put` ends in."""
        with pytest.raises(kind) as raised:
            self.put(*args, **options)
        assert type(raised.value).exit_code == kind.exit_code
        self.assert_no_credential_in(str(raised.value))
        assert raised.value.__context__ is None or raised.value.__suppress_context__
        return str(raised.value)

    def assert_no_credential_in(self, text):
        issued = [*self.login.issued, *self.github.issued, *self.uploads.issued]
        for credential in (self.login.secret, self.github.request_token, *issued):
            assert credential not in text


@pytest.fixture(scope="session")
def certificate():
    """The servers' and also the app's, since making a key takes a while."""
    return Certificate()


@pytest.fixture(scope="session")
def stranger():
    return Certificate()


@pytest.fixture(scope="session")
def trusted(tmp_path_factory, certificate):
    path = tmp_path_factory.mktemp("tls") / "trusted.pem"
    path.write_bytes(certificate.public_pem)
    return path


@pytest.fixture(scope="session")
def tls(trusted, certificate):
    key = trusted.with_name("key.pem")
    key.write_bytes(certificate.key_pem())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(trusted, key)
    return context


@pytest.fixture
def progress():
    return Transcript()


@pytest.fixture
def waits(monkeypatch):
    """The pauses before retries, which are recorded and not slept."""
    waits = []
    monkeypatch.setattr(http, "sleep", waits.append)
    return waits


@pytest.fixture
def network(trusted, monkeypatch):
    """Trusts the fakes' certificate, and fails a test that tries to reach anything but loopback."""
    variables = {"REQUESTS_CA_BUNDLE": str(trusted), "SSL_CERT_FILE": str(trusted), "NO_PROXY": "*"}
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("AZURE_", "SHAREPOINT_", "ACTIONS_", "TESTLEDGER_")):
            monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    resolve = socket.getaddrinfo

    def resolve_loopback_only(host, *args, **options):
        if host != "127.0.0.1":
            pytest.fail(f"Tried to reach {host}")
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    return variables


@pytest.fixture
def tenant(tls, certificate, network, waits):
    tenant = Tenant(tls, certificate, network, waits)
    # msal signs with a PEM key in a way that PyJWT deprecates.
    warnings.filterwarnings("ignore", "Passing a key that is not a jwt.Key", module=r"msal\.")
    yield tenant
    for service in tenant.services:
        service.close()
    tenant.assert_no_credential_in(tenant.progress.text)
    for service in (tenant.github, tenant.login, tenant.uploads):
        assert not any(token in str(each.headers) for token in tenant.login.issued for each in service.requests)
    unused = [fault for service in tenant.services for fault in service.faults if fault.times == 1]
    assert not unused, "an injected fault was never met"
