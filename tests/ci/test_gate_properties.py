"""The gate over generated pipelines: shards, re-runs, matrices, cut files and pull requests, added in any order."""

import os
import random
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from itertools import count, product
from pathlib import Path
from unittest.mock import patch

import pytest

import testledger

START = datetime(2026, 12, 1, tzinfo=UTC)
TESTS_PER_SHARD = 8
OLD = "t1"  # Already failing on main, in the pipelines that have such a test.
FAULTS = (
    "new failure",
    "new failure on re-run",
    "skipped on re-run",
    "lost shard",
    "cut file",
    "stopped after the old failure",
)


class Pipeline:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.shards = chance.choice([1, 2, 3])
        self.environments = chance.choice([[None], ["linux", "macos"], [None, None]])
        self.run_id = chance.random() < 0.5
        self.is_pull_request = chance.random() < 0.5
        self.files = count()

    def jobs(self):
        return list(product(enumerate(self.environments), range(self.shards)))

    def add(self, number, job, *, attempt=1, failing=(), skipped=(), stop=False, cut=False):
        (place, environment), shard = job
        names = [f"t{shard * TESTS_PER_SHARD + at}" for at in range(TESTS_PER_SHARD)]
        if stop:
            names = names[: names.index(OLD) + 1]
        started = START + timedelta(days=number, minutes=30 * attempt, seconds=self.chance.randrange(3))
        cases = "".join(
            f'<testcase classname="shop" name="{name}" time="{self.chance.random():.3f}">'
            + f'<failure message="KeyError: {name[0]}"/>' * (name in failing)
            + "<skipped/>" * (name in skipped)
            + "</testcase>"
            for name in names
        )
        text = f'<testsuite name="pytest" timestamp="{started.isoformat()}">{cases}</testsuite>'
        path = Path(f"results-{next(self.files)}.xml")
        path.write_text(text[: self.chance.randrange(12, len(text) - 1)] if cut else text)
        os.utime(path, (started.timestamp() + place,) * 2)
        labels = testledger.Labels(
            run_id=f"900{number}" if self.run_id else None,
            shard=str(shard) if self.shards > 1 else None,
            environment=environment,
        )
        with patch.dict(os.environ, self.host(number, attempt)):
            testledger.add(path, labels=labels)

    def host(self, number, attempt):
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": "push",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_REF_NAME": "main",
            "GITHUB_SHA": sha1(bytes(number)).hexdigest(),
            "GITHUB_RUN_ID": f"900{number}",
            "GITHUB_RUN_NUMBER": str(number),
            "GITHUB_RUN_ATTEMPT": str(attempt),
            "GITHUB_JOB": "test",
        }
        pull_request = {
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_REF": "refs/pull/5/merge",
            "GITHUB_HEAD_REF": "main" if self.shards == 2 else "topic",
            "GITHUB_BASE_REF": "main",
        }
        return variables | (pull_request if self.is_pull_request and number == 2 else {})

    def add_all(self, additions):
        self.chance.shuffle(additions)
        for number, job, options in additions:
            self.add(number, job, **options)

    def passes(self):
        rules = {name: self.chance.random() < 0.6 for name in ("only_new", "allow_flaky", "allow_known")}
        rules["max_test_drop"] = self.chance.choice([None, 0, 50])
        # Alone, a least pass rate lets new failures through on purpose.
        rules["min_pass_rate"] = self.chance.choice([None, 10]) if rules["only_new"] else None
        rules["shards"] = self.shards if self.shards > 1 else None
        settings = testledger.load_settings(check=rules, known_issues=[{"match": f"::{OLD}$"}])
        reference = self.chance.choice(["latest", "2", sha1(bytes(2)).hexdigest()[:9]])
        return bool(testledger.check(run=reference, settings=settings))


@pytest.mark.parametrize("seed", range(int(os.environ.get("GATE_SEEDS", "40"))))
def test_a_fault_never_passes(here, seed):
    pipeline, fault = Pipeline(seed), FAULTS[seed % len(FAULTS)]
    pipeline.shards += fault == "lost shard" and pipeline.shards == 1
    jobs, old = pipeline.jobs(), {"failing": [OLD]}
    struck = jobs[0] if fault.startswith("stopped") else pipeline.chance.choice(jobs)
    new = {"failing": [OLD, f"t{struck[1] * TESTS_PER_SHARD + 4}"]}
    tries = {
        "new failure": [new],
        "new failure on re-run": [old, new | {"attempt": 2}],
        "skipped on re-run": [new, old | {"attempt": 2, "skipped": new["failing"][1:]}],
        "lost shard": [],
        "cut file": [old | {"cut": True}],
        "stopped after the old failure": [old | {"stop": True}],
    }[fault]
    # Nothing tells the jobs of an unlabelled matrix apart, so there a shard is lost only if it is lost in all.
    is_unlabelled = pipeline.environments == [None, None]
    others = [job for job in jobs if job != struck and not (not tries and is_unlabelled and job[1] == struck[1])]
    rerun = [(2, job, old | {"attempt": 2}) for job in others[:1] if pipeline.chance.random() < 0.5]
    if is_unlabelled and fault == "skipped on re-run":
        rerun = []  # Else it may as well be the job that failed which now passes.
    pipeline.add_all(
        [(1, job, old) for job in jobs]
        + [(2, job, old) for job in others]
        + [(2, struck, each) for each in tries]
        + rerun
    )
    assert not pipeline.passes()


@pytest.mark.parametrize("seed", range(int(os.environ.get("GATE_SEEDS", "20"))))
def test_a_build_that_passes_in_the_end_always_passes(here, seed):
    pipeline = Pipeline(1000 + seed)
    jobs = pipeline.jobs()
    shard = pipeline.chance.randrange(pipeline.shards)
    # Every job of that shard is run again, after it failed or crashed.
    again = [job for job in jobs if job[1] == shard] if seed % 2 else []
    first_try = pipeline.chance.choice([{"failing": [f"t{shard * TESTS_PER_SHARD}"]}, {"cut": True}])
    pipeline.add_all(
        [(1, job, {"failing": [OLD] * (seed % 3 == 0)}) for job in jobs]
        + [(2, job, first_try if job in again else {}) for job in jobs]
        + [(2, job, {"attempt": 2}) for job in again]
    )
    assert pipeline.passes()
