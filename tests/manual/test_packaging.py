import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

from tests.builders import ROOT, SAMPLE_RUNS, broken_links


def test_the_dependencies_are_the_libraries_that_the_source_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"] + extras["cloud"] + extras["notify"]}
    source = "\n".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    modules = set(re.findall(r"(?m)^ *(?:lazy )?(?:import|from(?= \S+ import)) (\w+)", source))
    providers = packages_distributions()
    libraries = {name for module in modules - sys.stdlib_module_names - {"testledger"} for name in providers[module]}
    imported = {name.lower().replace("_", "-") for name in libraries}
    assert declared - imported == {"plotly", "tzdata"}  # Only their data files are read.
    assert imported - declared == {"arro3-core", "pydantic-core"}  # Their own libraries pin them.


def test_the_wheel_alone_builds_a_site(cli, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "installed")
    (tmp_path / "installed/testledger/templates/css/custom.css").write_text(".from-the-wheel{}")
    cli("build", max(SAMPLE_RUNS.glob("e2e/*")), env={"PYTHONPATH": str(tmp_path / "installed")})
    assert ".from-the-wheel" in next(tmp_path.glob("test-site/assets/*.css")).read_text("utf-8")
    assert broken_links(tmp_path / "test-site") == []
