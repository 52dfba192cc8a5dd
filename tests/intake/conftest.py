import pytest


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    """One level down, so that there is an outside for files to be wrongly read from."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
