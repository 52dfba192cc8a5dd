import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import testledger
from testledger.delivery.comment_text import comment_text
from testledger.delivery.comments import post_comment
from testledger.errors import LedgerError, RemoteError
from testledger.settings.delivery import NotifySettings
from tests.ci.jobs import GREEN, RED, Jobs
from tests.delivery.fake_code_hosts import GitHubApi, GitLabApi
from tests.delivery.loopback import DROP, Reply

on_github = pytest.mark.parametrize("host", [GitHubApi], indirect=True)
on_gitlab = pytest.mark.parametrize("host", [GitLabApi], indirect=True)


@pytest.fixture(params=[GitHubApi, GitLabApi])
def host(request, tls, network, waits, progress):
    with closing(request.param(tls)) as host:
        yield host
    assert host.token not in progress.text


@pytest.fixture
def post(host, progress):
    def post(markdown="3 failed", environ=frozendict(), **options):
        return post_comment(
            markdown, NotifySettings(), environ=host.environ() | dict(environ), progress=progress, **options
        )

    return post


def texts(host):
    return [body.partition("-->\n\n")[2] for body in host.bodies]


def test_one_comment_is_created_and_then_edited_only_when_it_changes(host, post, progress):
    for markdown in ("3 failed", "All passed\n", "All passed\n"):
        post(markdown)
    assert texts(host) == ["All passed"]
    assert len(host.seen(host.edit_method)) == 1
    assert [line.split()[0] for line in progress.lines] == ["Commented", "Updated", "Updated"]


def test_ours_is_found_on_any_page_and_a_copy_by_someone_else_is_left_alone(host, post):
    post()
    [ours] = host.bodies
    host.comments.clear()
    for number in range(250):
        host.add(host.author if number == 120 else "visitor", ours)
    host.add(host.author, f"Another tool quotes it: {ours}")
    before = host.bodies
    post("All passed")
    assert [number for number, body in enumerate(host.bodies) if body != before[number]] == [120]
    assert len(host.bodies) == len(before)


def test_each_key_has_its_own_comment(host, post):
    for key, markdown in (("web", "a"), ("api -->", "b"), ("web", "c")):
        post(markdown, key=key)
    assert texts(host) == ["c", "b"]


def test_parallel_jobs_that_all_create_one_leave_one(host, post):
    jobs = threading.Barrier(4)

    def create_together(request):
        jobs.wait(30)
        return host.answer(request)

    host.inject("POST", host.list_path, create_together, times=4)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(post, "abcd"))
    assert list(host.comments) == [100]
    assert texts(host)[0] in "abcd"


def test_a_retry_after_a_lost_answer_leaves_one_comment(host, post):
    host.inject("POST", host.list_path, DROP, carried_out=True)
    post()
    assert texts(host) == ["3 failed"]


def test_a_listing_that_lags_causes_no_second_comment(host, post):
    host.inject("GET", host.list_path, Reply(200, []), times=9)
    post()
    assert texts(host) == ["3 failed"]


def test_a_comment_deleted_in_the_meantime_is_made_again(host, post):
    post()
    host.inject(host.edit_method, "", lambda request: host.comments.clear() or host.answer(request))
    post("All passed")
    assert texts(host) == ["All passed"]


def test_a_slow_job_of_an_older_commit_does_not_overwrite_a_newer_one(host, post):
    post("new", host.environ("bbb", 52))
    assert post("old", host.environ("aaa", 50)) is None
    assert texts(host) == ["new"]
    post("another workflow", host.environ("bbb", 51))
    assert texts(host) == ["another workflow"]


def test_of_one_pipelines_jobs_the_one_that_saw_the_most_runs_wins(host, post):
    for markdown, runs in (("three", 3), ("two", 2)):
        post(markdown, runs=runs)
    assert texts(host) == ["three"]
    post("a new pipeline", host.environ(pipeline=51), runs=1)
    assert texts(host) == ["a new pipeline"]


@on_github
def test_a_token_whose_owner_github_does_not_tell_still_leaves_one_comment(host, post):
    host.author = "release-bot"
    host.inject("POST", "graphql", Reply(200, {"errors": [{"type": "RATE_LIMITED"}]}), times=2)
    post("a")
    assert post("b").url == "https://git.example/pull/7#issuecomment-100"
    assert texts(host) == ["b"]


@on_github
def test_a_comment_over_the_limit_is_cut_and_says_so(host, post):
    post("```\n" + "\n".join(f"line {number} {'x' * 90}" for number in range(1000)))
    note, _, *lines = texts(host)[0].split("\n")
    assert note == f"_Shortened to fit: {1001 - len(lines)} lines left out._"
    assert len(host.bodies[0]) > 60_000


@on_github
@pytest.mark.parametrize(
    ("status", "headers", "least", "most"),
    [
        (403, {"Retry-After": 17}, 17, 17),
        (403, {}, 60, 60),
        (429, {}, 60, 60),
        (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 500}, 400, 500),
    ],
)
def test_githubs_rate_limits_are_waited_out(host, post, waits, status, headers, least, most):
    if "X-RateLimit-Reset" in headers:
        headers = headers | {"X-RateLimit-Reset": int(time.time()) + 500}
    body = {"message": "You have exceeded a secondary rate limit."}
    host.inject("POST", "comments", Reply(status, body, headers | {"X-GitHub-Request-Id": "1"}))
    post()
    assert least <= sum(waits) <= most
    assert texts(host) == ["3 failed"]


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (Reply(401), "_TOKEN is wrong or has expired"),
        (Reply(403), "`pull-requests: write`|the scope `api`"),
        (Reply(429, headers={"Retry-After": 5}), "rate limit"),
        (Reply(200, "<h1>Sign in</h1>"), "Check any proxy"),
        (Reply(302, headers={"Location": "/elsewhere"}), "HTTP 302"),
    ],
)
def test_a_failure_names_its_remedy(host, post, reply, remedy):
    host.inject("POST", host.list_path, reply, times=99)
    with pytest.raises(RemoteError, match=remedy):
        post()


@on_github
def test_a_forks_read_only_token_is_explained_and_is_no_failure(host, post, progress, tmp_path, waits):
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7, "head": {"repo": {"full_name": "visitor/web"}}}}))
    fork = {"GITHUB_EVENT_PATH": str(event), "GITHUB_REF": "refs/heads/main"}
    host.may_write = False
    assert post(environ=fork) is None
    assert "jobs from forks and Dependabot only read" in progress.warnings[0]
    assert not waits
    host.may_write = True
    assert post(environ=fork).place == "shop/web#7"


def test_without_a_token_or_a_pull_request_nothing_is_sent(host, post, progress):
    assert post(environ={"GITHUB_REF": "refs/heads/main", "CI_MERGE_REQUEST_IID": ""}) is None
    assert not progress.warnings
    assert post(environ={"GITHUB_TOKEN": "", "GITLAB_TOKEN": ""}) is None
    assert re.search("no token.*_TOKEN", progress.warnings[0])
    with pytest.raises(LedgerError, match="stray characters"):
        post(environ={"GITHUB_TOKEN": "“abc”", "GITLAB_TOKEN": "a\nb"})
    assert not host.requests


@on_gitlab
def test_a_branch_pipeline_comments_on_its_open_merge_request(host, post):
    branch = {"CI_MERGE_REQUEST_IID": "", "CI_OPEN_MERGE_REQUESTS": "shop/team/web!7,shop/team/web!9"}
    assert post(environ=branch | {"CI_COMMIT_REF_PROTECTED": "true"}) is None
    assert post(environ=branch).place == "shop/team/web!7"
    assert texts(host) == ["3 failed"]


@on_gitlab
def test_a_token_is_not_sent_over_plain_http(post):
    with pytest.raises(RemoteError, match="not https"):
        post(environ={"CI_API_V4_URL": "http://git.shop.test/api/v4"})


def test_a_dry_run_shows_the_text_and_needs_no_token(host, post, progress):
    post("## Failed\n\n3 new", {"GITHUB_TOKEN": "", "GITLAB_TOKEN": ""}, dry_run=True)
    assert progress.lines[0].startswith("Would comment on shop/")
    assert progress.lines[1:] == ["  ## Failed", "  ", "  3 new"]
    assert not host.requests


def test_what_is_posted_has_no_mention_reference_or_quick_action(host, post):
    marks = ["@all", "#12", "GH-3", "!4", "~bug", '%"v1"', "$5", "&6", "https://git.example/issues/1"]
    post("\n".join((*marks, "/merge", "````\n```\n/close\n````")))
    [text] = texts(host)
    assert [mark for mark in marks if mark in text] == []
    assert not re.search("(?m)^/", text)


def test_code_links_and_layout_are_kept_as_they_are():
    markdown = (
        "## 3 new failures, 97% passed\n\n- [`pay[@home] #1`](<https://git.example/@web/a.py#L12>) ~~old~~\n\n"
        "<details><summary>Trace</summary>\n\n```text\n@fixture at https://x.example #2\n```\n\n</details>"
    )
    assert comment_text(markdown, 1000) == markdown


PIECES = [
    "@a",
    "\\@a",
    "&#64;a",
    "&commat;a",
    "#1",
    "\\#1",
    "`",
    "``",
    "```",
    "\n",
    "\n\n",
    "\r",
    "\\",
    "<p>",
    "|",
    "-|-",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*PIECES, "](https://x/@a)", "[", "/close", " "])).map("".join), st.integers(60, 200))
def test_no_markdown_renders_to_a_mention_or_reference_or_passes_the_limit(markdown, limit):
    text = comment_text(markdown, limit)
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert not re.search(r"@a|#1|://", unescape(re.sub(r"(?s)<code.*?</code>|<a href.*?>", " ", page)))
    assert not re.search(r"(?m)^\s*/close", text)
    assert len(text) <= limit


def test_build_keeps_one_comment_for_all_the_jobs_of_a_pull_request(host, tmp_path, monkeypatch):
    for name, value in host.environ().items():
        monkeypatch.setenv(name, value)
    jobs = Jobs(tmp_path)
    jobs.settings["save_pull_requests"] = True
    windows = jobs.folder(1, RED, environment="windows")
    jobs.build(windows, comment=True, dry_run=True)
    assert host.bodies == []
    jobs.build(windows, comment=True, check=True)
    assert "Quality gate failed." in host.bodies[0]
    jobs.build(jobs.folder(1, GREEN, environment="linux"), comment=True, check=True)
    [body] = host.bodies
    assert all(fact in body for fact in ("windows", "linux", "price"))
    assert "Quality gate passed." not in body

    host.inject(host.edit_method, "", Reply(400))
    with pytest.raises(RemoteError):
        jobs.build(jobs.folder(1, GREEN, environment="macos"), comment=True)
    assert len(jobs.call(testledger.runs, jobs.folder())) == 3
