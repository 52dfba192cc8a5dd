"""A large build shares its run pages between processes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.builders import contents, failed, passed, write_run
from tests.conftest import PLAIN_ENVIRONMENT, run_testledger

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Workers are recognised by their memory maps.")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    note = {"attachments": [{"name": "note", "text": "Seen twice."}]}
    for day in range(6):
        tests = [failed(f"test_{n}", suite=f"tests.m{n % 3}.test_it", **note) for n in range(day, 900 + day)]
        write_run(folder, day, [*tests, passed("fine", output="done")])
    run_testledger("add", "runs", "--each", cwd=folder)
    return folder / "test-archive"


def override_the_run_page(folder, text):
    (folder / "look/site").mkdir(parents=True)
    (folder / "look/site/run.html").write_text(text)
    (folder / "testledger.toml").write_text('templates = "look"\nprocesses = 3\n')


def mapped_by(process):
    try:
        return str(process.memory_maps())
    except psutil.Error:  # It has ended.
        return ""


@contextmanager
def slow_build(folder, archive, turns=10**9):
    """The build and its workers, once both have started."""
    override_the_run_page(folder, f"{{% for _ in range({turns}) %}}{{% endfor %}}")
    command = [sys.executable, "-m", "testledger", "build", "--archive", archive]
    build = psutil.Popen(
        command,
        cwd=folder,
        env=PLAIN_ENVIRONMENT | {"TMPDIR": str(folder)},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background job ignores it.
    )
    try:
        deadline, workers = time.monotonic() + 60, []
        while len(workers) < 2:
            assert build.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
            workers = [child for child in build.children() if "msgspec" in mapped_by(child)]
        yield build, workers
    finally:
        with suppress(ProcessLookupError):
            os.killpg(build.pid, signal.SIGKILL)
        build.wait()


def test_the_site_is_the_same_whatever_python_files_lie_in_the_working_folder(archive, tmp_path):
    (tmp_path / "signal.py").write_text("raise SystemExit('The project was imported.')")
    command = [Path(sys.executable).with_name("testledger"), "build", "--archive", archive, "--out"]
    for processes in ("1", "3"):
        environment = PLAIN_ENVIRONMENT | {"TESTLEDGER_PROCESSES": processes}
        subprocess.run([*command, processes], cwd=tmp_path, env=environment, check=True)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


def test_a_fault_in_a_template_is_explained(archive, cli, tmp_path):
    override_the_run_page(tmp_path, "{{ nothing }}")
    said = cli("build", "--archive", archive, expect=2).said
    assert "'nothing' is undefined" in said and "Traceback" not in said


def test_a_program_without_a_main_guard_runs_once(archive, tmp_path):
    settings = f"testledger.load_settings(archive={str(archive)!r})"
    (tmp_path / "program.py").write_text(f"import testledger\nprint('began')\ntestledger.build(settings={settings})")
    command = [sys.executable, "program.py"]
    assert subprocess.check_output(command, cwd=tmp_path, env=PLAIN_ENVIRONMENT, text=True) == "began\n"


@on_linux
def test_workers_end_when_the_build_is_killed(archive, tmp_path):
    with slow_build(tmp_path, archive) as (build, workers):
        build.kill()
        said = build.communicate(timeout=60)[1].decode()  # They hold its standard error, so this waits for them.
        assert not any("msgspec" in mapped_by(worker) for worker in workers)
    assert "Traceback" not in said


@on_linux
def test_the_pages_of_killed_workers_are_made_all_the_same(archive, tmp_path):
    with slow_build(tmp_path, archive, turns=4 * 10**6) as (build, workers):
        while not list(tmp_path.glob("testledger-*/*.part")):
            assert build.poll() is None
            time.sleep(0.01)
        for worker in workers:
            worker.kill()
        build.communicate(timeout=60)
    assert build.returncode == 0
    assert len(list(tmp_path.glob("test-site/reports/*.html"))) == 6
    assert not list(tmp_path.glob("testledger-*"))


@on_linux
def test_ctrl_c_ends_the_build_and_its_workers_quietly(archive, tmp_path):
    with slow_build(tmp_path, archive) as (build, _):
        os.killpg(build.pid, signal.SIGINT)
        said = build.communicate(timeout=30)[1].decode()
    assert build.returncode == 130
    assert "Interrupted" in said and "Traceback" not in said
