"""A long back-fill stores its runs in another process."""

import json
import os
from functools import partial

import pytest

from testledger.api.add import RUNS_BEFORE_A_WORKER
from testledger.archive import Archive
from testledger.processes import in_background
from tests.archive.samples import START, loaded


def test_it_says_and_stores_what_one_process_does_even_if_an_input_is_refused(cli, tmp_path):
    (tmp_path / "results").mkdir()
    for number in range(total := RUNS_BEFORE_A_WORKER + 6):
        tests = [{"name": "pays", "status": "passed" if number < total - 1 else "unheard of"}]
        run = {"format": "testledger-run", "version": 1, "started": START.isoformat(), "tests": tests}
        (tmp_path / f"results/{number:03}.json").write_text(json.dumps(run | {"build": str(min(number, total - 3))}))
    said = [
        cli(
            "add", "--each", "results", "--archive", name, cwd=tmp_path, env={"TESTLEDGER_PROCESSES": name}, expect=2
        ).said
        for name in "12"
    ]
    assert said[0] == said[1]
    assert said[1].count("already stored") == 1
    assert loaded(Archive(tmp_path / "1")) == loaded(Archive(tmp_path / "2"))
    assert len(loaded(Archive(tmp_path / "2"))) == total - 2


def work(job, *, in_worker):
    if in_worker and job == "dies":
        os._exit(1)
    if in_worker and job == "fails":
        raise ValueError
    return len(job), in_worker


def setup():
    return partial(work, in_worker=True)


@pytest.mark.parametrize(
    ("job", "goes_on"), [("fails", True), ("x" * 5_000_000, True), ("dies", False)], ids=["error", "large", "death"]
)
def test_what_the_worker_cannot_do_is_done_here_in_its_turn(job, goes_on):
    results = in_background(setup, partial(work, in_worker=False), ["a", job, "bb"])
    assert list(results) == [(1, True), (len(job), False), (2, goes_on)]
