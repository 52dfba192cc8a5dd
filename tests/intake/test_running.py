import io
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import testledger
from testledger.archive import Archive
from testledger.runner import command
from testledger.settings import Settings
from tests.conftest import PLAIN_ENVIRONMENT
from tests.intake.making import allure_result, names, suite, write

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")


def stored(folder="test-archive"):
    archive = Archive(Path(folder))
    return [archive.load(run) for run in archive.listing().runs]


def run(script, **options):
    output = io.BytesIO()
    ran = testledger.run([sys.executable, "-c", script], stdout=output, stderr=output, settings=Settings(), **options)
    archive = Archive(Path("test-archive"))
    [stored] = [each for each in archive.listing().runs if each.info.id == ran.added.id]
    return ran.exit_code, archive.load(stored), output.getvalue().decode()


def writing(path, content):
    return f"open({path!r}, 'w').write({content!r})\n"


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_the_command_with_real_pytest(cli, tmp_path):
    write(tmp_path / "test_a.py", "def test_a(): pass\ndef test_b(): assert 0\n")
    write(tmp_path / "stale.xml", suite("stale"))
    pytest_command = (sys.executable, "-m", "pytest", "-q", "--junitxml=j.xml")
    done = cli("run", "--kind", "unit", "--", *pytest_command, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, expect=1)
    assert "1 failed, 1 passed" in done.stdout
    (added,) = stored(tmp_path / "test-archive")
    assert (names(added), added.crashed, added.info.kind) == (["test_a", "test_b"], None, "unit")


def test_stale_results_are_never_added_but_rewritten_ones_are():
    write("r/junit.xml", suite("a"))
    code, added, _ = run("print('did nothing')", results="r/junit.xml")
    assert (code, added.tests) == (1, [])
    assert "wrote no results in r/junit.xml" in added.crashed
    assert "did nothing" in added.output
    for _ in range(2):
        assert names(run(writing("r/junit.xml", suite("a")), results="r/*.xml")[1]) == ["a"]
    assert len(stored()) == 3


def test_an_allure_folder_gives_only_its_new_results():
    write("allure/1-result.json", allure_result("old", "failed"))
    script = f"import json; json.dump({allure_result('new')}, open('allure/2-result.json', 'w'))"
    assert names(run(script)[1]) == ["new"]


@pytest.mark.parametrize(
    ("script", "code", "reason"),
    [
        (writing("j.xml", suite("a")) + "exit(5)", 5, "exited with code 5, but no test failed"),
        (writing("j.xml", "<coverage/>") + "exit(4)", 4, "j.xml is a coverage report"),
        pytest.param("import os; os.kill(os.getpid(), 9)", 137, "killed by SIGKILL", marks=posix_only),
    ],
)
def test_crashes(script, code, reason):
    exit_code, added, _ = run("print('last words')\n" + script, results="j.xml")
    assert exit_code == code
    assert reason in added.crashed
    assert "last words" in added.output


def test_a_missing_program_is_a_crash():
    assert (
        testledger.run(["no-such-runner"], stdout=io.BytesIO(), stderr=io.BytesIO(), settings=Settings()).exit_code
        == 127
    )
    assert "could not be started" in stored()[0].crashed


def test_output_is_masked_even_when_a_secret_comes_in_pieces():
    edge = "-----{} RSA PRIVATE" + " KEY-----\n"
    pieces = ["pass", "word=Zq8v", "Lk2xPw\n", edge.format("BEGIN"), "MIIEowIBAAKCAQEA7c2Vj\n", edge.format("END")]
    pieces += ["::error file=a.py::kept\n", "no line end"]
    _, added, output = run(f"import time\nfor piece in {pieces}: print(piece, end=''); time.sleep(0.03)")
    for text in (output, added.output):
        assert not any(secret in text for secret in ("Zq8v", "Lk2xPw", "MIIEow"))
        assert text.endswith("\n::error file=a.py::kept\nno line end")


def test_a_secret_seen_once_is_masked_in_later_output_and_all_through_the_stored_tail():
    pieces = ["sent Zq8vLk2xPw\n", "password=Zq8vLk2xPw\n", "again Zq8vLk2xPw\n"]
    _, added, output = run(f"import time\nfor piece in {pieces}: print(piece, end=''); time.sleep(0.1)")
    assert output.endswith("again [masked]\n")
    assert added.output == "sent [masked]\npassword=[masked]\nagain [masked]\n"


@posix_only
def test_a_timeout_keeps_what_the_runner_writes_on_interrupt_and_ends_stubborn_children(monkeypatch):
    monkeypatch.setattr(command, "GRACE_SECONDS", 1.0)
    script = f"""
import subprocess, time
print(subprocess.Popen(["sh", "-c", "trap '' INT TERM; sleep 100"], env={{}}, start_new_session=True).pid)
try:
    time.sleep(100)
except KeyboardInterrupt:
    {writing("j.xml", suite("a"))}"""
    code, added, output = run(script, timeout=2)
    assert (code, names(added)) == (124, ["a"])
    assert "timed out after 2.0 s" in added.crashed
    assert is_gone(int(output))


def test_a_server_left_running_is_ended():
    server = [sys.executable, "-c", "import time; time.sleep(100)"]
    code, _, output = run(f"import subprocess; print(subprocess.Popen({server}, start_new_session=True).pid)")
    assert code == 1
    assert is_gone(int(output))


@posix_only
@pytest.mark.parametrize(("name", "reason"), [("SIGINT", "Ctrl-C"), ("SIGTERM", "SIGTERM")])
def test_an_interrupted_run_is_recorded(name, reason):
    script = "import os, time; print(os.getpid()); time.sleep(100)"
    with subprocess.Popen(
        [sys.executable, "-m", "testledger", "run", "--", sys.executable, "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=PLAIN_ENVIRONMENT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        child = int(process.stdout.readline())
        process.send_signal(signal.Signals[name])
        process.communicate(timeout=100)
    assert process.returncode == 128 + signal.Signals[name]
    assert reason in stored()[0].crashed
    assert is_gone(child)


@pytest.mark.parametrize(
    ("tests", "ending", "code", "crash"),
    [
        (["a"], "exit(0)", 0, None),
        (["a", "b!"], "exit(0)", 1, None),
        ([], "exit(0)", 1, None),
        (["b!"], "exit(2)", 2, None),
        (["a!", "b!", "c!"], "exit(3)", 3, None),
        (["b!"], "exit(2) # pytest", 2, "interrupted"),
        (["b!"], "print('!!!!! KeyboardInterrupt !!!!!'); exit(2)", 2, "interrupted"),
        (["b!"], "exit(3)", 3, "internal error"),
        (["b!"], "exit(143)", 143, "SIGTERM"),
        (["b!"], "exit(124)", 124, "timed out"),
    ],
)
def test_the_exit_code_and_the_results_are_judged_together(tests, ending, code, crash):
    exit_code, added, _ = run(writing("j.xml", suite(*tests)) + ending)
    assert exit_code == code
    assert crash in added.crashed if crash else added.crashed is None


@pytest.mark.parametrize(
    ("host", "line", "is_passed_on"),
    [
        ("GITHUB_ACTIONS", "  ::add-mask::{}", True),
        ("GITHUB_ACTIONS", "log: ::add-mask::{}", False),
        ("GITHUB_ACTIONS", "::stop-commands::pause\n::add-mask::{}", False),
        ("GITHUB_ACTIONS", "##vso[task.setsecret]{}", False),
        ("TF_BUILD", "##vso[task.setsecret]{}", True),
        ("TF_BUILD", "##vso[task.setvariable variable=word;isSecret=true;isOutput=true]{}", True),
        ("TF_BUILD", "::add-mask::{}", False),
        ("GITLAB_CI", "::add-mask::{}", False),
    ],
)
def test_a_secret_declared_to_the_host_reaches_only_that_host(host, line, is_passed_on, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.setenv(host, "true")
    declared = line.format("blue%0Aorchard")
    script = f"print({declared!r}); print('using orchard')\n" + writing("j.xml", suite("a", out="an orchard"))
    _, added, output = run(script + "exit(1)")
    assert output == f"{declared if is_passed_on else line.format('[masked]')}\nusing [masked]\n"
    assert "orchard" not in repr(added)
