"""The unit runs: pytest's JUnit file beside our run.json, for each build."""

import json
from datetime import UTC, date, datetime, timedelta
from hashlib import sha256
from random import Random
from typing import NamedTuple

from tests.samples import unit_faults
from tests.samples.pytest_output import Case, fault_xml, junit_xml, output_xml, skipped_xml
from tests.samples.screenshot import error_page
from tests.samples.unit_suite import GIFT_CARDS, SKIPPED, unit_tests

FIRST_DAY, LAST_DAY = date(2026, 11, 16), date(2026, 12, 23)
FIRST_BUILD, FIRST_RELEASE_BUILD = 412, 71
SIDE_BRANCH = "feature/gift-cards"

TAX_REGRESSION = (date(2026, 11, 24), date(2026, 11, 26))
OUTAGE = date(2026, 12, 2)
SEARCH_SLOWS = date(2026, 12, 8)
CHECKOUT_BREAKS = date(2026, 12, 18)
RACE_LOST = (date(2026, 11, 18), date(2026, 11, 30), date(2026, 12, 10))  # Each is run again on the same commit.
WEBHOOK_RETRIED = (date(2026, 11, 20), date(2026, 12, 4), date(2026, 12, 15))
SIDE_BRANCH_DAYS = (date(2026, 12, 11), date(2026, 12, 14), date(2026, 12, 16))  # Green on the last.
RELEASES = {"v1.3.0": date(2026, 11, 25), "v1.4.0": date(2026, 12, 17)}

_NEEDS_A_CHARGE = {
    *("test_pay_by_card", "test_pay_by_wallet", "test_pay_by_transfer", "test_saved_card", "test_paid_only_once"),
    *("test_guest_order", "test_member_order", "test_summary_page"),
}


class Build(NamedTuple):
    day: date
    hour: int
    branch: str = "main"
    trigger: str = "push"
    tag: str = ""


def unit_files():
    files = {}
    for number, build in numbered_builds():
        random = Random(f"unit {number}")
        started = datetime.combine(build.day, datetime.min.time(), UTC)
        started += timedelta(hours=build.hour, seconds=random.randrange(3000))
        results = junit_xml(list(_cases(build, random)), started + timedelta(seconds=random.uniform(1, 3)))
        files[f"unit/{number}/run.json"] = run_json(build, number, started, "unit")
        files[f"unit/{number}/junit.xml"] = results.encode()
        if unit_faults.SCREENSHOT in results:
            files[f"unit/{number}/{unit_faults.SCREENSHOT}"] = error_page()
    return files


def run_json(build, number, started, kind, **more):
    about = {
        "started": started.isoformat().replace("+00:00", "Z"),
        "branch": build.branch,
        "commit": sha256(f"{build.branch} {build.day}".encode()).hexdigest()[:40],
        "kind": kind,
        "trigger": build.trigger,
        "build": str(number),
        "build_url": f"https://ci.shop.example/builds/{number}",
        "repository_url": "https://github.shop.example/shop/storefront",
        **({"tag": build.tag} if build.tag else {}),
    }
    return (json.dumps(about | more, indent=2) + "\n").encode()


def numbered_builds():
    """Releases have a pipeline of their own, which counts from elsewhere."""
    releases = [Build(day, 17, tag=tag) for tag, day in RELEASES.items()]
    return [*enumerate(_builds(), FIRST_BUILD), *enumerate(releases, FIRST_RELEASE_BUILD)]


def _builds():
    days = (FIRST_DAY + timedelta(days=offset) for offset in range((LAST_DAY - FIRST_DAY).days + 1))
    builds = [Build(day, 9 + day.day % 4) for day in days if day.weekday() < 5]
    builds += [Build(day, 14, trigger="manual") for day in RACE_LOST]
    builds += [Build(day, 16, SIDE_BRANCH, "pull_request") for day in SIDE_BRANCH_DAYS]
    return sorted(builds)


def _cases(build, random):
    machine = random.uniform(0.94, 1.08)
    for test in unit_tests(build.day, with_gift_cards=build.branch == SIDE_BRANCH):
        file, name, usual, line = test
        suite, key = f"tests.{file}", f"{file}::{name}"
        seconds = usual * Random(key).uniform(0.5, 1.6) * machine * random.uniform(0.93, 1.07)
        if file == "search.test_query" and build.day >= SEARCH_SLOWS:
            seconds *= 4
        if key in SKIPPED:
            place = f"/builds/shop/storefront/tests/{file.replace('.', '/')}.py:{line}"
            yield Case(suite, name, 0, skipped_xml(SKIPPED[key], place))
        elif fault := _fault(build, file, name):
            yield Case(suite, name, seconds, fault_xml(fault(test, random)))
        else:
            if name == "test_delivered_in_order" and build.day in WEBHOOK_RETRIED:
                yield Case(suite, name, seconds * 1.2, is_rerun=True)
            yield Case(suite, name, seconds, output_xml(unit_faults.LOGIN_LOG if name == "test_valid_password" else ""))


def _fault(build, file, name):
    day = build.day
    if name.startswith("test_vat[") and TAX_REGRESSION[0] <= day <= TAX_REGRESSION[1]:
        return unit_faults.tax_rounded_down
    if file.startswith("shipping.") and day == OUTAGE:
        return unit_faults.carrier_down
    if name == "test_reservation_expires" and day in RACE_LOST and build.trigger == "push":
        return unit_faults.reservation_race
    if name in _NEEDS_A_CHARGE and day >= CHECKOUT_BREAKS:
        return unit_faults.missing_currency
    if file == GIFT_CARDS and name in ("test_redeem", "test_partial_balance") and day < SIDE_BRANCH_DAYS[-1]:
        return unit_faults.gift_card_overdrawn
    return None
