import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, NoEncryption, pkcs12

from testledger.delivery.graph_sign_in import audience
from testledger.errors import LedgerError, RemoteError
from tests.delivery.fake_graph import error
from tests.delivery.fake_sign_in import CLIENT, TENANT, rejection
from tests.delivery.loopback import DROP, Reply


@pytest.mark.parametrize("variable", ["AZURE_CLIENT_SECRET", "SHAREPOINT_CLIENT_SECRET"])
def test_a_secret_signs_in_even_with_the_line_end_it_was_pasted_with(tenant, variable):
    tenant.environ = {"AZURE_CLIENT_SECRET": "", variable: f"{tenant.login.secret}\r\n"}
    tenant.put()
    assert len(tenant.graph.files) == 1
    assert [request.method for request in tenant.login.requests] == ["GET", "POST"]


def test_the_app_may_be_named_by_the_usual_variables_and_hosts_by_addresses(tenant):
    tenant.environ |= {"AZURE_TENANT_ID": TENANT, "AZURE_CLIENT_ID": CLIENT}
    tenant.put(tenant_id=None, client_id=None, graph_host=f"https://{tenant.graph.host}/v1.0/")
    assert len(tenant.graph.files) == 1


def pfx(certificate, password=None):
    lock = BestAvailableEncryption(password.encode()) if password else NoEncryption()
    return pkcs12.serialize_key_and_certificates(b"app", certificate.key, certificate.public, None, lock)


def use_certificate(tenant, folder, content, password=""):
    (folder / "app.cert").write_bytes(content)
    tenant.environ = {
        "AZURE_CLIENT_CERTIFICATE_PATH": str(folder / "app.cert"),
        "AZURE_CLIENT_CERTIFICATE_PASSWORD": password,
    }


@pytest.mark.parametrize(
    ("make", "password"),
    [
        (lambda c: c.key_pem() + c.public_pem, ""),
        (lambda c: b"\xef\xbb\xbfBag Attributes\r\n" + (c.public_pem + c.key_pem()).replace(b"\n", b"\r\n"), "unused"),
        (lambda c: c.key_pem("pass word") + c.public_pem, "pass word"),
        (pfx, ""),
        (lambda c: pfx(c, "pass word"), "pass word"),
    ],
    ids=["pem", "pem saved on Windows", "locked pem", "pfx", "locked pfx"],
)
def test_a_certificate_signs_in(tenant, certificate, tmp_path, make, password):
    use_certificate(tenant, tmp_path, make(certificate), password)
    tenant.put()
    assert len(tenant.graph.files) == 1


@pytest.mark.parametrize(
    ("make", "password"),
    [
        (lambda c: c.key_pem(), ""),
        (lambda c: c.public_pem, ""),
        (lambda c: c.key_pem("right") + c.public_pem, "wrong"),
        (lambda c: c.key_pem("right") + c.public_pem, ""),
        (lambda c: c.key_pem()[:100] + c.key_pem()[900:] + c.public_pem, ""),
        (lambda c: pfx(c, "right"), "wrong"),
        (lambda c: b"", ""),
    ],
    ids=["key alone", "no key", "wrong password", "no password", "damaged key", "wrong pfx password", "empty"],
)
def test_an_unusable_certificate_is_the_users_to_fix(tenant, certificate, tmp_path, make, password):
    use_certificate(tenant, tmp_path, make(certificate), password)
    assert "AZURE_CLIENT_CERTIFICATE_PATH names cannot be used" in tenant.failure(LedgerError)
    assert not tenant.login.seen("POST")


def test_a_key_given_in_place_of_its_path_is_not_repeated(tenant, certificate):
    tenant.environ = {"AZURE_CLIENT_CERTIFICATE_PATH": certificate.key_pem().decode()}
    message = tenant.failure(LedgerError)
    assert "file's path" in message
    assert "BEGIN" not in message


def test_a_certificate_that_the_app_does_not_know(tenant, stranger, tmp_path):
    use_certificate(tenant, tmp_path, stranger.key_pem() + stranger.public_pem)
    assert "(AADSTS700027). The app does not know this certificate" in tenant.failure(RemoteError)


def test_a_federated_token_signs_in_from_a_variable_or_a_file(tenant, tmp_path):
    tenant.environ = {"AZURE_FEDERATED_TOKEN": tenant.github.issue()}
    tenant.put(path=("one.html",))
    (tmp_path / "token").write_text(f"{tenant.github.issue()}\n", encoding="utf-16")
    tenant.environ = {"AZURE_FEDERATED_TOKEN_FILE": str(tmp_path / "token")}
    tenant.put(path=("two.html",))
    assert len(tenant.graph.files) == 2


def use_github(tenant):
    tenant.environ = {
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"https://{tenant.github.host}/token?api-version=2.0",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": tenant.github.request_token,
    }


def test_github_is_asked_for_a_fresh_token_at_each_sign_in(tenant):
    use_github(tenant)
    tenant.graph.inject("PUT", "content", error(401, "InvalidAuthenticationToken"))
    tenant.put()
    assert len(tenant.github.issued) == 2
    assert len(tenant.graph.files) == 1


def test_github_refusing_its_token_names_the_permission(tenant):
    use_github(tenant)
    tenant.github.inject("GET", "", Reply(403))
    assert "id-token: write" in tenant.failure(RemoteError)


def test_a_federated_subject_that_the_app_does_not_trust(tenant):
    tenant.environ = {"AZURE_FEDERATED_TOKEN": tenant.github.issue(subject="repo:shop/shop:pull_request")}
    assert "(AADSTS700213). Add a federated credential" in tenant.failure(RemoteError)


def test_national_clouds_have_their_own_audience():
    hosts = ("login.microsoftonline.com", "login.microsoftonline.us", "login.partner.microsoftonline.cn")
    assert [audience(host).removeprefix("api://AzureADTokenExchange") for host in hosts] == ["", "USGov", "China"]


@pytest.mark.parametrize(
    ("environ", "settings", "remedy"),
    [
        ({"AZURE_CLIENT_SECRET": " "}, {}, "Set AZURE_CLIENT_SECRET"),
        ({"GITHUB_ACTIONS": "true"}, {}, "id-token: write"),
        (None, {"tenant_id": None}, "Directory (tenant) ID"),
        (None, {"tenant_id": "common"}, "Directory (tenant) ID"),
        (None, {"tenant_id": "a/../b"}, "Directory (tenant) ID"),
        (None, {"client_id": None}, "Application (client) ID"),
        (None, {"site_url": None}, "Set `sharepoint.site_url`"),
        (None, {"site_url": "http://shop.sharepoint.test"}, "https URL"),
        (None, {"graph_host": "http://127.0.0.1"}, "`sharepoint.graph_host` is not valid"),
        (None, {"login_host": "user:word@127.0.0.1"}, "`sharepoint.login_host` is not valid"),
    ],
)
def test_incomplete_set_up_is_told_before_any_request(tenant, environ, settings, remedy):
    tenant.environ = environ or tenant.environ
    assert remedy in tenant.failure(LedgerError, **settings)
    assert not tenant.login.requests


def test_a_wrong_secret_is_not_repeated_although_the_server_repeats_it(tenant):
    tenant.environ = {"AZURE_CLIENT_SECRET": "the-id-of-the-secret"}
    message = tenant.failure(RemoteError)
    assert "AZURE_CLIENT_SECRET failed (AADSTS7000215). The secret is wrong" in message
    assert "the-id-of-the-secret" not in message
    assert len(tenant.login.seen("POST")) == 1


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [({"tenant_id": "other.test"}, "no such tenant"), ({"client_id": "other"}, "no such app")],
)
def test_a_wrong_tenant_or_app(tenant, settings, remedy):
    assert remedy in tenant.failure(RemoteError, **settings)


@pytest.mark.parametrize(
    ("method", "reply", "remedy"),
    [
        ("POST", rejection(401, "invalid_client", 7000222), "has expired"),
        ("POST", rejection(400, "invalid_grant", 12345), "(AADSTS12345). Look that code up"),
        ("POST", Reply(403, "<h1>Blocked</h1>"), "no proxy answers"),
        ("POST", Reply(200, "<h1>Welcome</h1>"), "no proxy answers"),
        ("POST", Reply(200, []), "no proxy answers"),
        ("POST", Reply(500), "busy or down"),
        ("POST", Reply(429, {"error": "slow"}), "busy or down"),
        ("POST", DROP, "dropped the connection"),
        ("GET", Reply(200, "<h1>Welcome</h1>"), "no proxy answers"),
        ("GET", Reply(200, {}), "no proxy answers"),
        ("GET", Reply(503), "busy or down"),
    ],
)
def test_every_shape_of_failure_ends_in_a_remedy_after_bounded_retries(tenant, method, reply, remedy):
    tenant.login.inject(method, "", reply, times=99)
    assert remedy in tenant.failure(RemoteError, retries=2)
    assert len(tenant.login.seen(method)) <= 3


def test_a_throttled_sign_in_really_asks_again(tenant):
    tenant.login.inject("POST", "", Reply(429, {"error": "slow"}, {"Retry-After": 7}))
    tenant.login.inject("POST", "", Reply(503))
    tenant.put()
    assert tenant.waits == [7, 2]
    assert len(tenant.login.seen("POST")) == 3


def test_a_token_is_kept_while_it_lasts_and_renewed_when_about_to_expire(tenant):
    tenant.put()
    assert len(tenant.login.issued) == 1
    tenant.login.lifetime = 200
    tenant.graph.requests.clear()
    tenant.put()
    assert len(tenant.login.issued) == 1 + len(tenant.graph.requests)


def test_a_refused_token_is_renewed_once(tenant):
    tenant.graph.inject("GET", "", error(401, "InvalidAuthenticationToken"), times=99)
    assert "admin consent" in tenant.failure(RemoteError)
    assert [request.headers["Authorization"][7:] for request in tenant.graph.requests] == tenant.login.issued
    assert len(tenant.login.issued) == 2


def test_an_untrusted_server_gets_no_request(tenant, stranger, tmp_path, monkeypatch):
    (tmp_path / "other.pem").write_bytes(stranger.public_pem)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "other.pem"))
    assert "is not trusted" in tenant.failure(RemoteError)
    assert not tenant.login.requests
    assert not tenant.waits
