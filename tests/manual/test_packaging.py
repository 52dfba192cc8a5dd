import subprocess
import sys
import zipfile

from tests.builders import ROOT, SAMPLE_RUNS, broken_links


def test_the_wheel_alone_builds_a_site(cli, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "installed")
    (tmp_path / "installed/testledger/templates/css/custom.css").write_text(".from-the-wheel{}")
    cli("build", max(SAMPLE_RUNS.glob("e2e/*")), env={"PYTHONPATH": str(tmp_path / "installed")})
    assert ".from-the-wheel" in next(tmp_path.glob("test-site/assets/*.css")).read_text("utf-8")
    assert broken_links(tmp_path / "test-site") == []
