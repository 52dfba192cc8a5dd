from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from testledger.delivery.sharepoint import names
from testledger.errors import LedgerError
from testledger.history import judge_alone
from testledger.model import Run, RunInfo, Status, TestResult
from testledger.settings import Settings
from testledger.settings.delivery import SharePointSettings
from tests.delivery.fake_graph import is_refused_name

STARTED = datetime(2026, 12, 9, 23, 30, 5, tzinfo=UTC)
AWKWARD = st.lists(
    st.sampled_from([*'/\\*<>?:|"#%~. \n\0{}é日', "..", "_vti_", "CON", "nul", ".lock", "desktop.ini", "forms", "a"])
).map("".join)


def path_of(zone=UTC, templates=None, **info):
    run = Run([TestResult("pays", Status.FAILED, id="pays")], RunInfo(**{"id": "a1b2", "started": STARTED} | info))
    return names.run_path(judge_alone(run, Settings()), SharePointSettings(**templates or {}), zone)


def test_the_default_name_sorts_by_time_in_the_configured_zone():
    assert path_of(ZoneInfo("Europe/Oslo")) == ("Test reports", "2026-12-10_00-30-05_a1b2.html")


def test_every_placeholder_and_ronsels_spellings():
    templates = {
        "folder": "/QA\\{environment}/../{branch}/{kind}/",
        "file_name": "{build} {commit} {trigger} {verdict} {status} {runId}",
    }
    path = path_of(
        templates=templates, environment="staging", branch="fix/#12", build="41", commit="c" * 40, trigger="push"
    )
    assert path == ("QA", "staging", "fix--12", "none", "41 cccccccccccc push feature_bug feature_bug a1b2.html")


def test_ids_that_sharepoint_would_confuse_keep_names_of_their_own():
    ids = ["a-b", "A-b", "a/b", "a:b", "a\nb", "a-b.", "a-b ", "a_vti_b", "a_vti-b", "x" * 300, "x" * 301]
    assert len({path_of(id=run_id)[-1].casefold() for run_id in ids}) == len(ids)


@given(AWKWARD)
@example("_vti_vti_")
@example("forms")
@example(" ~a")
def test_no_value_adds_a_folder_or_is_refused(value):
    templates = {"folder": "{branch}/{environment}", "file_name": "{run_id}{branch}"}
    path = names.within_library((), path_of(templates=templates, id=value or "a", branch=value, environment=value))
    assert len(path) == 3
    assert path[0].lower() != "forms"
    assert path[-1].endswith(".html")
    assert not any(map(is_refused_name, path))


def test_a_digest_goes_above_folders_named_after_runs():
    settings = SharePointSettings(folder="QA/Reports/{branch}/Nightly")
    assert names.digest_path("7d", STARTED, settings, UTC) == ("QA", "Reports", "digest_2026-12-09_7d.html")


@pytest.mark.parametrize(
    ("templates", "problem"),
    [
        ({"file_name": "{run}.html"}, r"file_name` has an unknown placeholder. Choose from \{run_id\}"),
        ({"folder": "{0.__class__}"}, "folder` has an unknown placeholder"),
        ({"digest_name": "{verdict}"}, "digest_name` has an unknown placeholder"),
        ({"file_name": "a/{run_id}"}, "one file's name"),
        ({"file_name": " "}, "one file's name"),
    ],
)
def test_a_wrong_template_names_its_setting(templates, problem):
    with pytest.raises(LedgerError, match=problem):
        names.check_templates(SharePointSettings(**templates))
