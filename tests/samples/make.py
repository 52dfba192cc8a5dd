"""Write sample_runs/ again: `python -m tests.samples.make`, from the project's root."""

import shutil
from pathlib import Path

from tests.samples.browser_runs import browser_files
from tests.samples.flow_runs import flow_files
from tests.samples.unit_runs import unit_files

SAMPLE_RUNS = Path(__file__).parents[2] / "sample_runs"
MADE_FOLDERS = ("unit", "e2e", "browser")


def sample_files():
    """Each file's content by its path under sample_runs/. Every random choice is seeded."""
    return unit_files() | flow_files() | browser_files()


if __name__ == "__main__":
    for folder in MADE_FOLDERS:
        shutil.rmtree(SAMPLE_RUNS / folder, ignore_errors=True)
    for name, content in sample_files().items():
        (SAMPLE_RUNS / name).parent.mkdir(parents=True, exist_ok=True)
        (SAMPLE_RUNS / name).write_bytes(content)
