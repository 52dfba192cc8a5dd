import subprocess
import sys
from pathlib import Path

import pytest

from testledger import LedgerError, load_settings


def from_file(content, name="testledger.toml", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(**options)


def test_flags_win_over_variables_which_win_over_the_file(here):
    environ = {"TESTLEDGER_TITLE": "variable", "TESTLEDGER_OUT": "variable", "TESTLEDGER_CHECK_ONLY_NEW": "true"}
    file = 'title = "file"\nout = "file"\narchive = "file"\n[check]\nshards = 2'
    settings = from_file(file, environ=environ, title="flag", out=None)
    assert (settings.title, settings.out, settings.archive) == ("flag", Path("variable"), Path("file"))
    assert (settings.check.only_new, settings.check.shards, settings.full_runs) == (True, 2, 30)


def test_pyproject_serves_when_there_is_no_file_of_our_own(here):
    assert from_file('[project]\nname = "x"\n[tool.testledger]\ntitle = "Shop"', "pyproject.toml").title == "Shop"
    assert from_file('title = "Own"').title == "Own"


def test_paths_are_relative_to_the_file(here):
    (here / "ci").mkdir()
    assert from_file("out = 'pages\\site'", "ci/ledger.toml", file="ci/ledger.toml").out == Path("ci/pages/site")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(here, encoding):
    assert from_file('title = "Größe"\r\nfull_runs = 5\r\n'.encode(encoding)).title == "Größe"


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ('titel = "hunter2-secret"', "Did you mean `title`"),
        ("only_new = true", "Did you mean `check.only_new`"),
        ('[[modules]]\nmatch = "a"\nownr = "hunter2-secret"', r"Did you mean `modules\[0\].owner`"),
        ('details = "hunter2-secret"', "must be one of 'all' or 'failures'"),
        ('full_runs = "hunter2-secret"', "`full_runs` is not valid"),
        ('time_zone = "hunter2-secret"', "such as Europe/Oslo"),
        ('[sharepoint]\nclient_secret = "hunter2-secret"', "environment variables only"),
        ("title = “hunter2-secret”", "line 1.*straight quotes"),
        ("tool = 1", "must be a table"),
        ('masking.keys = ["pin"]\n[tool.testledger]\ntitle = "hunter2"', "outside its"),
        ('out = "C:\\temp\\new"', "single quotes"),
    ],
)
def test_a_mistake_names_the_file_and_the_remedy_but_no_value(here, content, told):
    with pytest.raises(LedgerError, match=rf"testledger\.toml.*{told}") as error:
        from_file(content)
    assert "hunter2" not in str(error.value)


def test_a_mistyped_variable_suggests_the_nearest(here):
    with pytest.raises(LedgerError, match=r"TESTLEDGER_ARCHIV is not a setting\. Did you mean `TESTLEDGER_ARCHIVE`"):
        load_settings(environ={"TESTLEDGER_ARCHIV": "x"})


def test_variables_that_are_no_settings(here):
    assert load_settings(environ={"TESTLEDGER_VERSION": "1.0"}) == load_settings(environ={})
    with pytest.raises(LedgerError, match="AZURE_CLIENT_SECRET"):
        load_settings(environ={"TESTLEDGER_SHAREPOINT_CLIENT_SECRET": "x"})


def test_a_comma_within_a_pattern_does_not_split_it(here):
    settings = load_settings(environ={"TESTLEDGER_MASKING_PATTERNS": r"pin-\d{4,6}, id[,;]\w+,"})
    assert settings.masking.patterns == (r"pin-\d{4,6}", r"id[,;]\w+")


def test_a_login_in_an_address_never_reaches_a_page(here):
    settings = from_file('repository_url = "https://ci:hunter2@git.example/shop"\nsite_url = "https://a.example/@x"')
    assert (settings.repository_url, settings.site_url) == ("https://git.example/shop", "https://a.example/@x")


def test_valid_flags_need_no_pydantic(tmp_path):
    flags = "max_size=0.0, processes=2, details='failures', check={'min_pass_rate': 90.0, 'only_new': True}"
    script = f"import sys, testledger; print(testledger.load_settings(environ={{}}, {flags}).check, *sys.modules)"
    said = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "min_pass_rate=90.0" in said.stdout
    assert "pydantic" not in said.stdout


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ({"max_size": -1.0}, "`max_size` .* greater than or equal to 0"),
        ({"max_size": float("nan")}, "`max_size` is not valid"),
        ({"processes": 62}, "`processes` .* less than or equal to 61"),
        ({"full_runs": 1.5}, "`full_runs` is not valid"),
        ({"details": "some"}, "`details` must be one of"),
        ({"check": {"shards": 0}}, "`check.shards` .* greater than or equal to 1"),
        ({"mail": {"retries": 21}}, "`mail.retries` .* less than or equal to 20"),
    ],
)
def test_a_flag_out_of_range_is_refused(here, flags, told):
    with pytest.raises(LedgerError, match=told):
        load_settings(**flags)
