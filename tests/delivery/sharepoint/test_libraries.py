import pytest

from testledger.errors import LedgerError, RemoteError
from tests.delivery.fake_graph import SITE_HOST
from tests.delivery.loopback import Reply, Service

DEFAULT = "/sites/QA/Shared Documents"
RESULTS = "/sites/QA/Test Results"
VIEW = "/sites/QA/Test%20Results/Forms/AllItems.aspx"


@pytest.mark.parametrize(
    ("pasted", "library", "folder"),
    [
        ("", None, "/Shared Documents"),
        ("/Shared%20Documents/Forms/AllItems.aspx", None, "/Shared Documents"),
        ("/sites/QA/", None, DEFAULT),
        ("/Sites/qa?market=en-GB#top", None, DEFAULT),
        ("/sites/QA/SitePages/Home.aspx", None, DEFAULT),
        ("/sites/QA/default.aspx", None, DEFAULT),
        ("/sites/QA/_layouts/15/viewlsts.aspx?view=14", None, DEFAULT),
        ("/sites/QA", "documents", DEFAULT),
        ("/sites/QA", "Shared%20Documents", DEFAULT),
        ("/sites/QA", "PRÜFBERICHTE", RESULTS),
        ("/sites/QA", "test results", RESULTS),
        ("/sites/QA/Test Results", None, RESULTS),
        (VIEW, "Prüfberichte", RESULTS),
        ("/sites/QA/Test%20Results/2026/Night", None, f"{RESULTS}/2026/Night"),
        (f"{VIEW}?id=%2Fsites%2FQA%2FTest%20Results%2FC%2B%2B&viewid=1", None, f"{RESULTS}/C++"),
        (f"{VIEW}?RootFolder=%2Fsites%2FQA%2FTest%20Results%2FWeb", None, f"{RESULTS}/Web"),
        ("/:f:/r/sites/QA/Test%20Results/Web?csf=1&web=1&e=AbCd", None, f"{RESULTS}/Web"),
        ("/sites/QA/Mobile", None, "/sites/QA/Mobile/Freigegebene Dokumente"),
        ("/sites/QA/Mobile/Freigegebene%20Dokumente/iOS", None, "/sites/QA/Mobile/Freigegebene Dokumente/iOS"),
        ("/teams/R%26D%20%C3%BC", None, "/teams/R&D ü/Shared Documents"),
    ],
)
def test_the_address_as_people_paste_it(tenant, pasted, library, folder):
    tenant.put(path=("run.html",), site_url=f" https://{SITE_HOST}{pasted}\n", library=library)
    assert list(tenant.graph.files) == [f"{folder}/run.html"]


def test_a_library_is_looked_up_once_for_many_files(tenant):
    with tenant.destination(site_url=f"{SITE_HOST}/sites/QA") as destination:
        destination.put(("one.html",), b"1")
        destination.put(("two.html",), b"2")
    assert [request.method for request in tenant.graph.requests] == ["GET", "GET", "PUT", "PUT"]


def test_a_name_that_two_libraries_answer_to_goes_by_where_it_was_written(tenant):
    tenant.graph.sites["/sites/qa"][1].name = "Test Results"
    tenant.put(path=("named.html",), library="Test Results")
    tenant.put(path=("pasted.html",), site_url=f"https://{SITE_HOST}{VIEW}")
    assert set(tenant.graph.files) == {"/sites/QA/SiteAssets/named.html", f"{RESULTS}/pasted.html"}


def test_a_sharing_link_is_resolved_and_never_shown(tenant):
    link, drive = f"https://{SITE_HOST}/:f:/s/QA/EopaqueKey?e=Ab?~", tenant.graph.sites["/sites/qa"][2]
    message = tenant.failure(RemoteError, site_url=link)
    assert "address bar" in message
    assert "EopaqueKey" not in message
    tenant.graph.shared[link] = (drive, "a.html", "file")
    assert "link to a file" in tenant.failure(LedgerError, site_url=link)
    tenant.graph.shared[link] = (drive, "Web/Night", "folder")
    tenant.put(path=("run.html",), site_url=link)
    assert list(tenant.graph.files) == [f"{RESULTS}/Web/Night/run.html"]


def test_a_mistyped_site_does_not_fall_back_to_the_root_site(tenant):
    message = tenant.failure(RemoteError, site_url=f"https://{SITE_HOST}/sites/QQ/Shared%20Documents")
    assert f"no site at {SITE_HOST}/sites/QQ." in message
    assert not tenant.graph.files


def test_a_missing_library_lists_those_of_every_page(tenant):
    message = tenant.failure(RemoteError, library="Reports")
    assert 'no library "Reports". It has "Documents", "Site Assets", "Prüfberichte"' in message


def test_an_address_and_a_library_that_disagree(tenant):
    assert "names another" in tenant.failure(LedgerError, site_url=f"https://{SITE_HOST}{VIEW}", library="Documents")


def test_a_site_without_a_grant_names_the_grant(tenant):
    tenant.graph.granted.remove("/sites/qa")
    message = tenant.failure(RemoteError, site_url=f"https://{SITE_HOST}{VIEW}")
    assert "HTTP 403, accessDenied" in message
    assert "Sites.Selected" in message
    assert "`write` grant" in message
    assert not tenant.waits


def test_the_token_does_not_follow_a_next_page_or_a_redirect_to_another_host(tenant, tls):
    elsewhere = Service(tls)
    try:
        tenant.graph.next_page_host = elsewhere.host
        assert "host other than" in tenant.failure(RemoteError, library="Test Results")
        tenant.graph.inject("GET", "", Reply(307, None, {"Location": f"https://{elsewhere.host}/v1.0/sites"}))
        assert "HTTP 307" in tenant.failure(RemoteError)
        assert not elsewhere.requests
    finally:
        elsewhere.close()


@pytest.mark.parametrize("body", ["<h1>Sign in to the network</h1>", [], {"value": []}])
def test_a_success_that_is_not_graphs(tenant, body):
    tenant.graph.inject("GET", "", Reply(200, body))
    assert "the answer is not Graph's" in tenant.failure(RemoteError)
