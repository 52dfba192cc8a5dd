import random

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from testledger.delivery.sharepoint import transfer
from testledger.delivery.sharepoint.transfer import quick_xor_hash
from testledger.errors import LedgerError, RemoteError
from tests.delivery.fake_graph import REQUEST_ID, SITE_HOST, checksum, error
from tests.delivery.loopback import DROP, HANG, Reply

STORED = "/sites/QA/Shared Documents/Reports/run.html"
UNIT = 327_680
THREE_CHUNKS = random.Random(1).randbytes(2 * UNIT + 1000)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(transfer, "SIMPLE_UPLOAD_BYTES", UNIT)
    monkeypatch.setattr(transfer, "CHUNK_BYTES", UNIT)


def chunk_starts(tenant):
    return [int(put.headers["Content-Range"][6:].split("-")[0]) // UNIT for put in tenant.uploads.seen("PUT")]


@pytest.mark.parametrize(
    ("size", "chunks"), [(0, 0), (4 * 1024**2, 0), (4 * 1024**2 + 1, 1), (16 * UNIT, 1), (16 * UNIT + 1, 2)]
)
def test_the_stored_bytes_equal_the_file_and_replace_the_earlier_ones(tenant, size, chunks):
    content = random.Random(size).randbytes(size)
    tenant.put(b"earlier")
    placed = tenant.put(content)
    assert tenant.graph.files == {STORED: content}
    assert len(tenant.uploads.requests) == chunks
    assert placed == ("Reports/run.html", f"https://{SITE_HOST}/sites/QA/Shared%20Documents/Reports/run.html?web=1")
    assert not tenant.progress.warnings


def test_names_are_encoded_segment_by_segment(tenant):
    tenant.put(path=("Größe & 100 + 1", "it's 日本 (1);a=b.html"))
    assert list(tenant.graph.files) == ["/sites/QA/Shared Documents/Größe & 100 + 1/it's 日本 (1);a=b.html"]


def test_the_path_limit_counts_the_site_and_the_library(tenant):
    room = 400 - len("/sites/QA/Shared Documents/") - 201
    tenant.put(path=("f" * 200, "n" * room))
    assert "too long" in tenant.failure(LedgerError, path=("f" * 200, "n" * (room + 1)))


@pytest.mark.parametrize("content", [b"small", THREE_CHUNKS], ids=["simple", "session"])
def test_missing_folders_are_made_and_existing_ones_kept(tenant, small_chunks, content):
    tenant.graph.makes_parents = False
    tenant.put(content, ("Forms", "a b", "1.html"))
    tenant.put(content, ("Forms", "a b", "c", "2.html"))
    root = "/sites/QA/Shared Documents/_Forms/a b"
    assert tenant.graph.files == {f"{root}/1.html": content, f"{root}/c/2.html": content}


def test_a_folder_in_the_files_place(tenant):
    tenant.put(path=("Reports", "run.html", "inner.html"))
    assert "where a folder is needed, or the reverse" in tenant.failure(RemoteError)


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (error(429, "activityLimitReached", Retry_After=31), [31, 31, 31]),
        (error(503, "serviceNotAvailable", Retry_After=120), [120, 120, 120]),
        (error(503, "serviceNotAvailable", Retry_After="soon"), [1, 2, 4]),
        (error(423, "resourceLocked"), [1, 2, 4]),
        (Reply(502, "<h1>Bad gateway</h1>"), [1, 2, 4]),
        (Reply(509), [1, 2, 4]),
        (DROP, [1, 2, 4]),
    ],
)
def test_a_temporary_error_is_retried(tenant, reply, seconds):
    tenant.graph.inject("PUT", "content", reply, times=3)
    tenant.put(b"report")
    assert tenant.waits == seconds
    assert tenant.graph.files == {STORED: b"report"}


@pytest.mark.parametrize(
    ("reply", "tries", "remedy"),
    [
        (
            error(507, "quotaLimitReached"),
            1,
            f"(HTTP 507, quotaLimitReached, request {REQUEST_ID}). The site's storage",
        ),
        (error(403, "accessDenied"), 1, "Sites.Selected"),
        (error(401, "unauthenticated"), 2, "admin consent"),
        (error(404, "itemNotFound"), 2, "still exist"),
        (error(423, "resourceLocked"), 6, "Reports/run.html (HTTP 423"),
        (error(429, "activityLimitReached"), 6, "throttling"),
        (error(503, "serviceNotAvailable", Retry_After=250), 3, "throttling"),
        (error(503, "serviceNotAvailable", Retry_After=86400), 1, "throttling"),
        (Reply(500, "<h1>Oops</h1>"), 6, "(HTTP 500). Try again later"),
        (Reply(400, {"error": {"code": "a\n::b", "innererror": {"code": "nameInvalid"}}}), 1, "400, nameInvalid)"),
        (DROP, 6, "dropped the connection"),
    ],
)
def test_a_lasting_error_ends_with_its_remedy(tenant, reply, tries, remedy):
    tenant.graph.inject("PUT", "content", reply, times=99)
    assert remedy in tenant.failure(RemoteError)
    assert len(tenant.graph.seen("PUT")) == tries


def test_a_server_that_never_answers_is_given_up_on(tenant):
    tenant.login.inject("GET", "", HANG, times=99)
    assert "did not answer within 0.1 s" in tenant.failure(RemoteError, timeout=0.1, retries=0)


@pytest.mark.parametrize(
    ("reply", "carried_out", "starts"),
    [
        (DROP, False, [0, 1, 1, 2]),
        (DROP, True, [0, 1, 2]),
        (Reply(500), True, [0, 1, 2]),
        (error(503, "serviceNotAvailable"), False, [0, 1, 1, 2]),
        (error(416, "invalidRange"), True, [0, 1, 2]),
        (Reply(202, {}), True, [0, 1, 2]),
        (Reply(202, {"nextExpectedRanges": [f"{2 * UNIT + 500}-", f"{2 * UNIT}-{2 * UNIT + 9}"]}), True, [0, 1, 2]),
    ],
)
def test_a_session_resumes_from_the_first_missing_byte(tenant, small_chunks, reply, carried_out, starts):
    tenant.uploads.inject("PUT", "", reply, skip=1, carried_out=carried_out)
    tenant.put(THREE_CHUNKS)
    assert chunk_starts(tenant) == starts
    assert len(tenant.uploads.issued) == 1
    assert tenant.graph.files == {STORED: THREE_CHUNKS}


def test_a_throttled_chunk_waits_as_told(tenant, small_chunks):
    tenant.uploads.inject("PUT", "", error(429, "activityLimitReached", Retry_After=45), skip=2)
    tenant.put(THREE_CHUNKS)
    assert tenant.waits == [45]


def test_progress_renews_the_retries(tenant, small_chunks):
    tenant.uploads.inject("PUT", "", DROP, times=2, carried_out=True)
    tenant.put(THREE_CHUNKS, retries=1)
    assert tenant.graph.files == {STORED: THREE_CHUNKS}


def test_a_lost_session_starts_again_from_zero(tenant, small_chunks):
    def lose(request):
        tenant.uploads.sessions.clear()
        return tenant.uploads.answer(request)

    tenant.uploads.inject("PUT", "", lose, skip=1)
    tenant.put(THREE_CHUNKS)
    assert chunk_starts(tenant) == [0, 1, 0, 1, 2]
    assert tenant.graph.files == {STORED: THREE_CHUNKS}


def test_a_last_answer_that_never_arrives_still_ends_with_one_file_and_its_link(tenant, small_chunks):
    tenant.uploads.inject("PUT", "", DROP, skip=2, carried_out=True)
    assert tenant.put(THREE_CHUNKS).url.endswith("run.html?web=1")
    assert tenant.graph.files == {STORED: THREE_CHUNKS}


def test_a_session_that_has_every_byte_but_made_no_file_is_replaced(tenant, small_chunks):
    tenant.uploads.inject("PUT", "", Reply(500), skip=2)
    tenant.uploads.inject("GET", "", Reply(200, {"nextExpectedRanges": []}))
    tenant.put(THREE_CHUNKS)
    assert tenant.graph.files == {STORED: THREE_CHUNKS}
    assert not tenant.uploads.sessions


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (error(507, "quotaLimitReached"), "storage is full"),
        (error(403, "accessDenied"), "HTTP 403"),
        (error(416, "invalidRange"), "the same bytes"),
        (Reply(202, {"nextExpectedRanges": ["0-"]}), "the same bytes"),
        (lambda request: error(500, request.query["tempauth"], request.query["tempauth"]), "Try again later"),
        (DROP, "dropped the connection"),
    ],
)
def test_a_session_that_cannot_finish_is_cancelled(tenant, small_chunks, reply, remedy):
    tenant.uploads.inject("PUT", "", reply, skip=1, times=99)
    assert remedy in tenant.failure(RemoteError, THREE_CHUNKS, retries=2)
    assert len(tenant.uploads.seen("PUT")) <= 4
    assert not tenant.uploads.sessions
    assert not tenant.graph.files


def test_a_conflict_at_the_last_chunk_is_tried_once_more_with_the_folders_made(tenant, small_chunks):
    tenant.uploads.inject("PUT", "", error(409, "nameAlreadyExists"), skip=2)
    tenant.put(THREE_CHUNKS)
    assert len(tenant.graph.seen("POST", "children")) == 1
    assert tenant.graph.files == {STORED: THREE_CHUNKS}


def test_sessions_are_not_started_for_ever(tenant, small_chunks):
    tenant.uploads.inject("PUT", "", error(404, "itemNotFound"), times=99)
    assert "keeps losing the upload" in tenant.failure(RemoteError, THREE_CHUNKS, retries=2)
    assert len(tenant.uploads.issued) == 3


def test_a_report_is_never_sent_in_the_clear(tenant, small_chunks):
    tenant.graph.inject("POST", "createUploadSession", Reply(200, {"uploadUrl": f"http://{tenant.uploads.host}/x"}))
    assert "not https" in tenant.failure(RemoteError, THREE_CHUNKS)


def test_a_netrc_file_adds_no_login(tenant, small_chunks, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password something\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    tenant.put(THREE_CHUNKS)
    assert not any("Authorization" in request.headers for request in tenant.login.requests + tenant.uploads.requests)


PAGE = b"<!doctype html>\n<html lang=en>\n<head><title>Run</title></head>\n<body><p>3 failed</p>\n</body></html>\n"


def with_columns(page):
    columns = b"<!--[if gte mso 9]><xml>\r\n<mso:CustomDocumentProperties/>\r\n</xml><![endif]-->\r\n</head>"
    return page.replace(b"<html", b'<html xmlns:mso="urn:schemas-microsoft-com:office:office"').replace(
        b"</head>", columns
    )


@pytest.mark.parametrize(
    ("rewrite", "damaged"),
    [
        (with_columns, False),
        (lambda page: b"\xef\xbb\xbf" + page.replace(b"\n", b"\r\n"), False),
        (lambda page: with_columns(page)[:-20], True),
        (lambda page: page.replace(b"3 failed", b"0 failed"), True),
        (lambda page: b"", True),
    ],
    ids=["columns", "line ends", "cut off", "changed", "empty"],
)
def test_only_real_damage_to_the_stored_copy_is_warned_of(tenant, rewrite, damaged):
    tenant.graph.sites["/sites/qa"][0].rewrite = rewrite
    tenant.put(PAGE)
    assert len(tenant.uploads.seen("GET", "download")) == 1
    assert ["differs" in warning for warning in tenant.progress.warnings] == [True] * damaged


def test_a_copy_that_has_no_checksum_and_cannot_be_read_is_no_sign_of_damage(tenant):
    tenant.graph.inject("PUT", "content", Reply(201, {"webUrl": f"https://{SITE_HOST}/a b.html?x=1", "file": {}}))
    assert tenant.put().url == f"https://{SITE_HOST}/a%20b.html?x=1&web=1"
    assert not tenant.progress.warnings


def test_a_link_that_is_not_https_is_not_passed_on(tenant):
    tenant.graph.inject("PUT", "content", Reply(201, {"webUrl": "javascript:alert(1)"}))
    assert "no https link" in tenant.failure(RemoteError)


def test_the_fake_refuses_what_sharepoint_does(tenant, monkeypatch):
    for name in ("a#b.html", "~a.html", "aux", "a_vti_b.html", "dot."):
        assert "HTTP 400" in tenant.failure(RemoteError, path=(name,))
    url = tenant.uploads.open(tenant.graph.sites[""][0], "a.html")
    assert requests.get(url, headers={"Authorization": "Bearer x"}, timeout=5).status_code == 401
    monkeypatch.setattr(transfer, "CHUNK_BYTES", 4 * 1024**2)
    assert "invalidRange" in tenant.failure(RemoteError, bytes(4 * 1024**2 + 1))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "AAAAAAAAAAAAAAAAAAAAAAAAAAA="),
        (b"hello world", "aCgDG9jwBhDc4Q1yawMZAAAAAAA="),
        (bytes(range(256)), "QkGEfSisZcA7k+FCh71r2dbCayY="),
    ],
    ids=["empty", "text", "every byte"],
)
def test_known_checksums(content, expected):
    assert quick_xor_hash(content) == expected


@given(st.binary(min_size=100, max_size=700))
def test_the_checksum_equals_the_bit_by_bit_one(content):
    assert quick_xor_hash(content) == checksum(content)
