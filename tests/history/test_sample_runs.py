"""The story that sample_runs/README.md tells, through the real command."""

from testledger.archive import Archive
from testledger.history.load import history_of
from tests.history.stories import DEFAULTS


def test_every_event_of_the_samples_is_found_once(sample):
    history = history_of(Archive(sample / "test-archive"), DEFAULTS)
    assert [(bug.stream.kind, bug.modules, bug.kind, bug.state) for bug in history.bugs] == [
        ("e2e", ["billing"], "feature_bug", "reopened"),
        ("unit", ["checkout"], "feature_bug", "open"),
        ("browser", ["storefront"], "feature_bug", "fixed"),
        ("unit", ["inventory"], "flaky", "fixed"),
        ("e2e", ["catalog", "checkout"], "environment_error", "fixed"),
        ("unit", ["shipping"], "environment_error", "fixed"),
        ("unit", ["billing"], "feature_bug", "fixed"),
    ]
    unit = next(stream for stream in history.streams if stream.kind == "unit")
    health = history.health(unit)
    assert [test.module for test in health.flaky] == ["inventory", "notifications"]
    assert [(found.module, found.test_id) for found in health.slower] == [("search", None)]
