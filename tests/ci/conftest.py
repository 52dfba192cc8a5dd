import pytest

from tests.archive.conftest import s3_server  # noqa: F401
from tests.archive.servers import served
from tests.ci.jobs import Chat, Jobs, git


@pytest.fixture
def jobs(here, monkeypatch):
    monkeypatch.setenv("HOME", str(here))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Jobs(here)


@pytest.fixture
def origin(tmp_path):
    """A bare repository with the project's code and no history branch."""
    author = tmp_path / "author"
    git(tmp_path, "init", "--bare", "-b", "main", "origin.git")
    git(tmp_path, "init", "-b", "main", author)
    (author / ".gitignore").write_text("results/\ntest-archive/\ntest-site/\n")
    git(author, "add", ".")
    git(author, "-c", "user.name=shop", "-c", "user.email=shop@example.invalid", "commit", "-m", "Start")
    git(author, "push", "../origin.git", "main")
    return tmp_path / "origin.git"


@pytest.fixture
def chat():
    chat = Chat()
    with served(chat) as chat.port:
        yield chat


@pytest.fixture
def bucket(jobs, s3_server, monkeypatch, tmp_path):  # noqa: F811
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    jobs.settings["remote"] = f"s3://results/{tmp_path.name}"
    monkeypatch.setattr(s3_server, "refuse", s3_server.refuse)  # Restored afterwards.
    return s3_server
