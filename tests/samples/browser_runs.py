"""The browser runs: a matrix of three jobs in Tuesdays' builds and in each release."""

from datetime import UTC, date, datetime, timedelta
from random import Random

from tests.samples.pytest_output import Case, Fault, Frame, fault_xml, junit_xml
from tests.samples.unit_runs import RELEASES, numbered_builds, run_json

BROWSERS = {"chromium": 1.0, "firefox": 1.25, "webkit": 1.1}  # With how long each takes.
TUESDAY = 1
MENU_BREAKS = (date(2026, 12, 15), date(2026, 12, 18))  # Only on webkit.
RUN_AGAIN = (date(2026, 12, 8), "firefox")

_SUITE = "tests.storefront.test_pages"
_TESTS = ("home", "menu_opens", "menu_closes", "gallery_zoom", "size_picker", "cookie_banner", "footer", "dark_mode")


def browser_files():
    files = {}
    for number, build in numbered_builds():
        is_weekly = build.day.weekday() == TUESDAY and build.day >= min(RELEASES.values()) - timedelta(days=1)
        for minutes, browser in enumerate(BROWSERS if is_weekly or build.tag else ()):
            for attempt in (1, 2) if (build.day, browser) == RUN_AGAIN else (1,):
                started = datetime.combine(build.day, datetime.min.time(), UTC)
                started += timedelta(hours=build.hour, minutes=51 + minutes + 25 * (attempt - 1))
                cases = list(_cases(build.day, browser, attempt, Random(f"{number} {browser} {attempt}")))
                folder = f"browser/{number}-{browser}" + ("-again" if attempt > 1 else "")
                labels = {"environment": browser, "job": browser, "attempt": attempt}
                files[f"{folder}/run.json"] = run_json(build, number, started, "browser", **labels)
                files[f"{folder}/junit.xml"] = junit_xml(cases, started).encode()
    return files


def _cases(day, browser, attempt, random):
    for position, name in enumerate(_TESTS):
        seconds = Random(name).uniform(0.8, 2.4) * BROWSERS[browser] * random.uniform(0.95, 1.05)
        fault = None
        if browser == "webkit" and name.startswith("menu_") and MENU_BREAKS[0] <= day <= MENU_BREAKS[1]:
            error = "PageError: undefined is not a function (near 'menu.showPopover')"
            fault = _fault(name, position, 'page.click("text=Menu")', error)
        elif name == "gallery_zoom" and (day, browser, attempt) == (*RUN_AGAIN, 1):
            fault = _fault(name, position, "assert gallery.scale == 2", "AssertionError: assert 1.96 == 2")
        yield Case(_SUITE, f"test_{name}", seconds, fault_xml(fault) if fault else "")


def _fault(name, position, line, error):
    code = f"def test_{name}(page):\n    {line}"
    return Fault(error, (Frame("tests/storefront/test_pages.py", 12 + 9 * position, f"test_{name}", code),))
