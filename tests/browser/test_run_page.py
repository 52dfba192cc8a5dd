"""A run's pages and its standalone report, as a reader uses them."""

import json


def test_a_square_opens_its_failure_in_firefox(firefox, sample):
    latest = json.loads((sample / "test-site/data/runs.json").read_text("utf-8"))[0]
    firefox.goto((sample / "test-site" / latest["page"]).as_uri())
    firefox.click(".squares a:last-of-type")
    firefox.wait_for_function("document.querySelector(':target pre.error').checkVisibility()")
