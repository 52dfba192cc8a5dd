import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

import testledger
from testledger.archive import Archive
from testledger.model import Upload
from testledger.settings import load_settings
from tests.delivery.fake_graph import SITE_HOST, error
from tests.delivery.loopback import DROP

LIBRARY = "/sites/QA/Shared Documents"


def results(folder, number, status="passed", **facts):
    tests = [{"name": "pays", "status": status, "message": "refused with password=Tr0ub4dor-77"}]
    run = {"format": "testledger-run", "version": 1, "started": f"2026-12-0{number}T10:00:00Z", "tests": tests}
    (folder / f"{number}.json").write_text(json.dumps(run | facts))
    return folder / f"{number}.json"


@pytest.fixture
def command(cli, tenant):
    """The real command, led to the fakes. Nothing that it prints or writes may hold a credential."""
    settings = {f"TESTLEDGER_SHAREPOINT_{name.upper()}": value for name, value in tenant.settings.items()}

    def run(*args, env=None, **options):
        done = cli(*args, "--verbose", env=settings | tenant.network | tenant.environ | (env or {}), **options)
        tenant.assert_no_credential_in(done.said)
        assert "Traceback" not in done.said
        return done

    return run


class Project:
    def __init__(self, folder, tenant):
        self.folder, self.tenant = folder, tenant

    def settings(self, **sharepoint):
        return load_settings(environ={}, sharepoint=self.tenant.settings | sharepoint)

    def add(self, number, status="passed", **facts):
        labels = testledger.Labels(run_id=f"r{number}", build=f"4{number}")
        testledger.add(results(self.folder, number, status, **facts), labels=labels, settings=self.settings())

    def upload(self, *args, sharepoint=None, **options):
        settings = self.settings(**sharepoint or {})
        return [
            each.run_id
            for each in testledger.upload(*args, settings=settings, progress=self.tenant.progress, **options)
        ]

    def notes(self):
        return {run.info.id: len(run.uploads) for run in Archive(self.folder / "test-archive").listing().runs}


@pytest.fixture
def project(tmp_path, tenant, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AZURE_CLIENT_SECRET", tenant.login.secret)
    return Project(tmp_path, tenant)


def test_the_stored_file_is_the_report_and_the_runs_page_shows_its_link(project, command, tenant, tmp_path):
    project.add(1, "failed")
    [report] = testledger.report(run="r1", settings=project.settings())
    link = f"https://{SITE_HOST}/sites/QA/Shared%20Documents/Test%20reports/2026-12-01_10-00-00_r1.html?web=1"
    assert f"View {link}\n" in command("upload").stdout
    assert tenant.graph.files == {f"{LIBRARY}/Test reports/2026-12-01_10-00-00_r1.html": report.path.read_bytes()}
    assert b"Tr0ub4dor" not in report.path.read_bytes()
    testledger.build(settings=project.settings())
    [run] = json.loads((tmp_path / "test-site/data/runs.json").read_text())
    assert f'href="{link}"' in (tmp_path / "test-site" / run["page"]).read_text(encoding="utf-8")


def test_build_upload_shows_the_link_at_once_and_writes_no_credential(command, tenant, tmp_path):
    command("build", results(tmp_path, 1), "--upload")
    written = "".join(file.read_text("latin-1") for file in tmp_path.rglob("*") if file.is_file())
    assert ".html?web=1" in written
    tenant.assert_no_credential_in(written)


def test_a_failed_upload_exits_3_after_the_site_is_written_and_can_be_caught_up(project, command, tenant, tmp_path):
    tenant.graph.inject("PUT", "content", error(403, "accessDenied"))
    done = command("build", results(tmp_path, 1), "--upload", "--check", expect=3)
    assert "Sites.Selected" in done.stderr
    assert "[masked]" not in done.stderr
    assert [run["verdict"] for run in json.loads((tmp_path / "test-site/data/runs.json").read_text())] == ["passed"]
    assert len(project.upload(pending=True)) == len(tenant.graph.files) == 1


def test_a_large_report_that_fails_midway_does_not_show_its_upload_url(command, tenant, tmp_path):
    tests = [{"name": f"{number} {'long name ' * 20}", "status": "passed"} for number in range(20_000)]
    tenant.uploads.inject("PUT", "", DROP)
    done = command(
        "upload",
        results(tmp_path, 1, tests=tests),
        "--max-size",
        "0",
        env={"TESTLEDGER_SHAREPOINT_RETRIES": "0"},
        expect=3,
    )
    assert "dropped the connection" in done.stderr
    assert "uploadSession" not in done.said


def test_remedies_survive_the_masking_of_our_own_lines(command, tmp_path):
    file = results(tmp_path, 1)
    missing = command("upload", file, env={"AZURE_CLIENT_SECRET": "", "GITHUB_ACTIONS": "true"}, expect=2)
    wrong = command("upload", file, env={"AZURE_CLIENT_SECRET": "not the right one"}, expect=3)
    assert "id-token: write" in missing.stderr
    assert "Use its Value" in wrong.stderr
    assert "[masked]" not in missing.stderr + wrong.stderr


def test_a_dry_run_needs_no_credential_and_changes_nothing(project, command, tenant):
    project.add(1, branch="fix/tax")
    flags = ("--dry-run", "--folder", "{branch}", "--file-name", "{build}-{verdict}", "--library", "Documents")
    done = command("upload", *flags, env={"AZURE_CLIENT_SECRET": ""})
    assert "Would upload fix-tax/41-passed.html (" in done.stdout
    assert f"to {SITE_HOST}/sites/QA/Documents" in done.stdout
    assert not any(service.requests for service in tenant.services)
    assert project.notes() == {"r1": 0}


def test_pending_goes_on_from_where_a_failure_stopped_it(project, tenant):
    for number in (3, 1, 2, 4):
        project.add(number)
    assert project.upload("42") == ["r2"]
    tenant.graph.inject("PUT", "content", error(507, "quotaLimitReached"), skip=1)
    with pytest.raises(testledger.RemoteError):
        project.upload(pending=True)
    assert project.notes() == {"r1": 1, "r2": 1, "r3": 0, "r4": 0}
    assert project.upload(pending=True) == ["r3", "r4"]
    tenant.login.requests.clear()
    assert project.upload(pending=True) == []
    assert not tenant.login.requests
    assert len(tenant.graph.files) == 4


def test_sending_a_run_again_leaves_one_file_and_one_note(project, tenant):
    project.add(1)
    assert project.upload() == project.upload() == ["r1"]
    assert len(tenant.graph.files) == 1
    assert project.notes() == {"r1": 1}


@pytest.mark.parametrize(("target", "pending"), [("sharepoint", []), ("drive", ["r1"])])
def test_only_an_upload_to_this_target_counts_as_sent(project, tmp_path, target, pending):
    project.add(1)
    archive = Archive(tmp_path / "test-archive")
    [run] = archive.listing().runs
    archive.note_upload(run, Upload(datetime(2026, 12, 2, tzinfo=UTC), url="https://files.example/1", target=target))
    assert project.upload(pending=True) == pending


def test_only_on_failure(project, tenant):
    project.add(1, "failed")
    project.add(2, crashed="Killed.")
    project.add(3, "skipped")
    project.add(4, "unverifiable")
    project.add(5)
    assert project.upload(sharepoint={"when": "failure"}) == []
    assert "--when always" in tenant.progress.lines[-1]
    assert project.upload(pending=True, sharepoint={"when": "failure"}) == ["r1", "r2", "r3"]


def test_a_name_that_runs_share_is_warned_of_and_the_newest_stays(project, tenant):
    project.add(2)
    project.add(1)
    assert project.upload(pending=True, sharepoint={"file_name": "latest"}) == ["r1", "r2"]
    assert "{run_id}" in tenant.progress.warnings[0]


def test_files_are_sent_without_an_archive(project, tenant, tmp_path):
    assert len(project.upload(inputs=results(tmp_path, 1))) == len(tenant.graph.files) == 1
    assert not (tmp_path / "test-archive").exists()


def test_the_digest(project, command, tenant):
    project.add(1, "failed")
    command("upload", "--digest", "--since", "2026-11-30")
    [(path, content)] = tenant.graph.files.items()
    assert path.startswith(f"{LIBRARY}/Test reports/digest_")
    assert path.endswith("_2026-11-30.html")
    assert b"refused with" in content
    assert project.notes() == {"r1": 0}


def test_two_things_at_once_are_refused(project):
    with pytest.raises(testledger.LedgerError, match="Name one thing"):
        project.upload("latest", pending=True)


def test_a_run_is_pending_again_once_it_gains_a_shard_but_not_once_its_logs_are_pruned(project, tenant, tmp_path):
    for shard, status in ((1, "passed"), (2, "failed")):
        labels = testledger.Labels(run_id="r", shard=str(shard))
        testledger.add(results(tmp_path, shard, status), labels=labels, settings=project.settings())
        assert project.upload(pending=True) == ["r"]
        assert project.upload(pending=True) == []
    testledger.prune(keep=0, logs_only=True, settings=project.settings())
    testledger.remask(settings=project.settings())
    assert project.upload(pending=True) == []


def test_a_failed_gate_outranks_a_failed_upload(command, tenant, tmp_path):
    tenant.graph.inject("PUT", "content", error(507, "quotaLimitReached"))
    assert "storage is full" in command("build", results(tmp_path, 1, "failed"), "--upload", "--check", expect=1).stderr


def test_all_runs_of_a_build_are_sent_and_other_jobs_do_not_send_them_again(project, tmp_path):
    def settings(job):
        return replace(project.settings(), remote=str(tmp_path / "history"), archive=tmp_path / job)

    for number, kind in enumerate(("unit", "e2e"), 1):
        labels = testledger.Labels(run_id=kind, kind=kind, build="40", commit="a" * 40)
        testledger.add(results(tmp_path, number), labels=labels, settings=settings(kind))
    assert [each.run_id for each in testledger.upload("40", settings=settings("first"))] == ["unit", "e2e"]
    assert testledger.upload(pending=True, settings=settings("second")) == []
