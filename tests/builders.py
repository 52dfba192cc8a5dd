"""Small runs in the native format, and ways to look at what was made of them."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

import lxml.html

import testledger

ROOT = Path(__file__).parents[1]
SAMPLE_RUNS = ROOT / "sample_runs"
FIRST_DAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
MARKUP = '<img src="https://outside.example/x.png" onerror="alert(1)"><script>alert(2)</script>'


def passed(name, suite="tests.cart.test_totals", **more):
    return {"name": name, "suite": suite, "status": "passed", "duration": 0.1, **more}


def failed(name, message="KeyError: 'price'", **more):
    return passed(name, status="failed", message=message, **more)


def write_run(folder, day, tests, **more):
    """Written to its own folder, so that each is a run of its own."""
    run = {"format": "testledger-run", "version": 1, "id": f"day-{day}", "tests": tests, "commit": f"{day:040x}"}
    path = folder / "runs" / f"{day:04}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(run | {"started": (FIRST_DAY + timedelta(days=day)).isoformat()} | more))
    return path


def write_job(folder, build, tests, environment=None, **more):
    """One job of a build on main. Builds are a day apart, and a job's attempts an hour."""
    attempt = more.get("attempt", 1)
    name = more.get("id") or "-".join(map(str, filter(None, (build, environment, attempt > 1 and attempt))))
    started = FIRST_DAY + timedelta(days=build, hours=attempt - 1)
    labels = {"id": name, "build": str(build), "commit": f"{build:a<40}", "branch": "main", "environment": environment}
    path = write_run(folder, build, tests, **labels | {"started": started.isoformat()} | more)
    return path.rename(path.with_name(f"job-{name}.json"))


def add_runs(**settings):
    """Those written to the working folder."""
    testledger.add("runs", grouping="each", settings=testledger.load_settings(**settings))


def hostile_run(folder, day=1):
    """Markup, script links and remote images wherever results can put text."""
    markdown = f"{MARKUP}\n\n[click](javascript:alert(3)) ![remote](https://outside.example/y.png)"
    exchange = {
        "request": {"method": MARKUP, "url": "javascript:alert(4)", "headers": {MARKUP: MARKUP}, "body": MARKUP}
    }
    step = {"name": MARKUP, "status": "failed", "prose": markdown, "source": MARKUP, **exchange}
    step["checks"] = [{"name": MARKUP, "status": "failed", "expected": MARKUP, "actual": {MARKUP: 1}}]
    evidence = {"trace": f"\x1b[31m{MARKUP}\x1b[0m", "output": MARKUP, "description": markdown, "steps": [step]}
    evidence |= {"tags": [MARKUP], "parameters": {MARKUP: MARKUP}, "file": "javascript:alert(5)", "module": MARKUP}
    evidence["attachments"] = [{"name": MARKUP, "text": MARKUP}]
    tests = [failed(MARKUP, MARKUP, suite=MARKUP, **evidence), passed(f"ok {MARKUP}", **evidence)]
    tests.append(passed("x" * 400, status="unverifiable", message=f"</style></title>{MARKUP}"))
    labels = dict.fromkeys(("environment", "kind", "trigger", "commit"), MARKUP) | {"build": f"{day}{MARKUP}"}
    links = dict.fromkeys(("build_url", "repository_url", "pull_request_url"), "javascript:alert(6)")
    return write_run(folder, day, tests, id=f"../{day}{MARKUP}", branch="main", pull_request=MARKUP, **labels, **links)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def parse(page):
    return lxml.html.fromstring(page.read_text("utf-8") if isinstance(page, Path) else page)


def text_of(page):
    return " ".join(" ".join(parse(page).find(".//body").itertext()).split())


def broken_links(site):
    pages = {path.resolve(): parse(path) for path in site.rglob("*.html")}
    anchors = {path: set(page.xpath("//@id")) for path, page in pages.items()}
    broken = []
    for path, page in pages.items():
        for link in set(page.xpath("//@href | //@src")):
            url = urlsplit(link)
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            if not url.scheme and not (target.is_file() and (not url.fragment or url.fragment in anchors[target])):
                broken.append(f"{path.name}: {link}")
    return broken
