import json
import re
import zlib

from testledger.archive import Archive
from tests.samples.make import MADE_FOLDERS, SAMPLE_RUNS, sample_files


def comparable(name, content):
    """Builds of zlib compress differently, so an image is compared by its pixels."""
    if not name.endswith(".png"):
        return content
    head, _, pixels = content.partition(b"IDAT")
    return head[:-4] + zlib.decompressobj().decompress(pixels)


def published(sample, name):
    return json.loads((sample / "test-site/data" / name).read_text("utf-8"))


def test_the_committed_runs_are_what_the_script_writes():
    paths = (path for folder in MADE_FOLDERS for path in (SAMPLE_RUNS / folder).rglob("[!.]*") if path.is_file())
    committed = {path.relative_to(SAMPLE_RUNS).as_posix(): path.read_bytes() for path in paths}
    made = sample_files()
    assert committed.keys() == made.keys()
    assert [name for name in made if comparable(name, made[name]) != comparable(name, committed[name])] == []


def test_they_are_small_and_name_no_real_host():
    content = b"".join(sample_files().values())
    hosts = set(re.findall(rb"://(?:[^@/\s]+@)?([\w.-]+)", content))
    assert len(content) < 2_000_000
    assert {host.rpartition(b".")[2] for host in hosts} == {b"example", b"test"}


def test_each_event_of_the_story_is_found_once(sample):
    bugs, health = published(sample, "bugs.json"), published(sample, "health.json")
    assert sorted((bug["kind"], bug["state"], bug["tests"]) for bug in bugs if bug["kind"] != "flaky") == [
        ("environment_error", "fixed", 4),
        ("environment_error", "fixed", 11),
        ("feature_bug", "fixed", 2),
        ("feature_bug", "fixed", 5),
        ("feature_bug", "open", 8),
        ("feature_bug", "reopened", 1),
    ]
    flaky = {test["name"] for test in health["flaky"]}
    assert flaky == {"test_reservation_expires", "test_delivered_in_order", "test_gallery_zoom"}
    assert [slower["name"] for slower in health["slower"]] == ["search"]
    assert health["headline"].endswith("checkout and billing; worse since 18 Dec")
    runs = published(sample, "runs.json")
    assert (len(runs), [run["verdict"] for run in runs].count("crashed")) == (78, 1)


def test_no_planted_secret_is_stored_or_published(sample):
    archive = Archive(sample / "test-archive")
    assert b"fake-" in b"".join(sample_files().values())
    assert [run.info.id for run in archive.listing().runs if "fake-" in repr(archive.load(run))] == []
    assert [path for path in sample.rglob("*") if path.is_file() and b"-for-samples" in path.read_bytes()] == []
