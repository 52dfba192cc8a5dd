"""A site brought up to date equals a fresh one, and only what changed is rewritten."""

import json
import random
import shutil
from pathlib import Path

import pytest

import testledger
from testledger import Settings
from testledger.archive import Archive
from tests.builders import broken_links, contents, failed, passed, text_of, write_run

SITE = Path("test-site")


def story(folder, days):
    rng = random.Random(7)
    for day in range(days):
        tests = [passed(f"test_{n}", f"tests.{module}.test_it") for module in ("cart", "tax") for n in range(4)]
        if day % 7 in (3, 4):
            tests[0] = failed("test_0", suite="tests.cart.test_it")
        if rng.random() < 0.2:
            tests[5] = failed("test_1", "TimeoutError: no answer", suite="tests.tax.test_it")
        yield write_run(folder, day, tests, branch="feature/x" if day % 5 == 2 else "main")


def fresh(settings):
    shutil.rmtree("fresh", ignore_errors=True)
    shutil.rmtree("test-archive/.cache", ignore_errors=True)
    testledger.build(settings=Settings(**settings, out=Path("fresh")))
    return contents(Path("fresh"))


def stamps():
    return {path.relative_to(SITE).as_posix(): path.stat().st_mtime_ns for path in SITE.rglob("*") if path.is_file()}


def rewritten(work):
    before = stamps()
    work()
    return {name for name, stamp in stamps().items() if before.get(name) != stamp} - {".testledger-lock"}


def note_loads(monkeypatch):
    """The ids of the runs whose results are read from now on."""
    loaded = set()
    for name in ("load", "load_with_attachments"):

        def noted(archive, run, *more, load=getattr(Archive, name)):  # noqa: B008
            loaded.add(run.info.id)
            return load(archive, run, *more)

        monkeypatch.setattr(Archive, name, noted)
    return loaded


@pytest.mark.parametrize("seed", [None, 1])
def test_adding_runs_one_by_one_in_any_order_equals_a_fresh_build(here, seed):
    runs = list(story(here, 12))
    if seed:
        random.Random(seed).shuffle(runs)
    for run in runs:
        testledger.build(run, settings=Settings(full_runs=4))
    assert contents(SITE) == fresh({"full_runs": 4})
    assert broken_links(SITE) == []


def test_building_again_rewrites_nothing(here):
    testledger.build(list(story(here, 5)), grouping="each")
    assert rewritten(testledger.build) == set()


def test_a_new_run_rewrites_only_the_run_page_that_grew_old(here):
    *earlier, last = story(here, 11)
    settings = Settings(full_runs=3)
    testledger.build(earlier, grouping="each", settings=settings)
    changed = rewritten(lambda: testledger.build(last, settings=settings))
    assert {name for name in changed if name.startswith("runs/")} == {"runs/day-7.html", "runs/day-10.html"}
    assert sorted(path.stem for path in (SITE / "reports").iterdir()) == ["day-10", "day-8", "day-9"]


def test_changed_settings_and_templates_reach_every_page(here):
    testledger.build(list(story(here, 4)), grouping="each")
    (here / "mine/site").mkdir(parents=True)
    (here / "mine/site/frame.html").write_text(
        '{% extends "builtin/site/frame.html" %}{% block footer %}Ask the test team{% endblock %}'
    )
    changed = {"title": "Shop", "time_zone": "Asia/Tokyo", "templates": Path("mine"), "tabs": ("runs", "bugs")}
    testledger.build(settings=Settings(**changed))
    assert contents(SITE) == fresh(changed)
    shown = text_of(SITE / "runs/day-0.html")
    assert "Shop Runs Bugs" in shown
    assert "18:00 JST" in shown
    assert "Ask the test team" in shown


def test_no_page_drops_an_override_of_the_frames_stable_blocks(here):
    (here / "mine/site").mkdir(parents=True)
    (here / "mine/site/frame.html").write_text(
        '{% extends "builtin/site/frame.html" %}'
        '{% block head %}<meta name="robots" content="noindex">{% endblock %}{% block footer %}Ask us{% endblock %}'
    )
    settings = testledger.load_settings(templates="mine", modules=[{"match": "*cart*", "owner": "@shop"}])
    testledger.build(list(story(here, 4)), grouping="each", settings=settings)
    pages = {path: path.read_text("utf-8") for path in SITE.rglob("*.html") if path.parent.name != "reports"}
    assert any(path.parent.name == "owners" for path in pages)
    assert [path for path, html in pages.items() if "noindex" not in html or "Ask us" not in html] == []


def test_a_deleted_or_cut_page_comes_back(here):
    testledger.build(list(story(here, 3)), grouping="each")
    whole = contents(SITE)
    (SITE / "runs/day-0.html").unlink()
    (SITE / "runs/day-1.html").write_text("cut")
    testledger.build()
    assert contents(SITE) == whole


def test_pages_of_pruned_runs_go(here, cli):
    testledger.build(list(story(here, 6)), grouping="each")
    cli("prune", "--keep", 1)
    testledger.build()
    kept = [run["id"] for run in json.loads((SITE / "data/runs.json").read_text())]
    assert "day-0" not in kept
    assert {path.stem for path in (SITE / "runs").iterdir()} == set(kept)
    assert contents(SITE) == fresh({})
    assert broken_links(SITE) == []


def test_remask_takes_the_old_text_off_the_site(here, cli):
    cli("build", write_run(here, 1, [failed("test_pay", "card ACME-77120 was declined")]))
    assert any(b"ACME-77120" in content for content in contents(SITE).values())
    (here / "testledger.toml").write_text("[masking]\npatterns = ['ACME-\\d+']\n")
    cli("remask")
    cli("build")
    assert [name for name, content in contents(here).items() if b"ACME-77120" in content] == ["runs/0001.json"]


def test_another_locale_hash_seed_and_zone_give_the_same_bytes(here, cli):
    cli("add", *story(here, 8), "--each")
    for name, env in {
        "one": {"PYTHONHASHSEED": "1", "TZ": "UTC", "LC_ALL": "C", "PYTHONUTF8": "0"},
        "two": {"PYTHONHASHSEED": "2", "TZ": "Pacific/Auckland", "LC_ALL": "de_DE.UTF-8"},
    }.items():
        shutil.rmtree("test-archive/.cache", ignore_errors=True)
        cli("build", "--out", name, env=env)
    assert contents(here / "one") == contents(here / "two")


def test_links_to_a_removed_test_still_land(here):
    kept = [passed(f"kept_{n}") for n in range(8)]
    testledger.build(write_run(here, 0, [*kept, failed("old"), passed("flow", description="Pays by card.")]))
    testledger.build([write_run(here, day, kept) for day in range(1, 7)], grouping="each")
    assert broken_links(SITE) == []
    assert contents(SITE) == fresh({})


def test_a_job_with_only_the_manifest_makes_just_the_changes(here, monkeypatch):
    *earlier, last = story(here, 11)
    testledger.build(earlier, grouping="each", settings=Settings(full_runs=2, out=Path("published")))
    SITE.mkdir()
    shutil.copy("published/testledger-site.json", SITE)
    loaded = note_loads(monkeypatch)
    for inputs in ([last], []):
        testledger.build(inputs, settings=Settings(full_runs=2, changes_only=True))
    assert loaded == {path.stem for path in (SITE / "runs").iterdir()} == {"day-8", "day-10"}

    removed = (SITE / "testledger-removed.txt").read_text().split()
    assert "reports/day-8.html" in removed
    shutil.copytree(SITE, "published", dirs_exist_ok=True, ignore=shutil.ignore_patterns("testledger-removed.txt"))
    for name in removed:
        (here / "published" / name).unlink()
    testledger.build(settings=Settings(full_runs=2))  # Without the setting, the missing files are made.
    assert contents(here / "published") == contents(SITE) == fresh({"full_runs": 2})


def test_a_fresh_checkout_of_the_site_is_updated_without_reading_old_runs(here, monkeypatch):
    *earlier, last = story(here, 11)
    testledger.build(earlier, grouping="each", settings=Settings(full_runs=2, out=Path("published")))
    shutil.copytree("published", SITE, copy_function=shutil.copyfile)
    loaded = note_loads(monkeypatch)
    testledger.build(last, settings=Settings(full_runs=2))
    assert loaded == {"day-8", "day-10"}
    assert contents(SITE) == fresh({"full_runs": 2})
