"""Names and paths that are the same from run to run and from machine to machine, so that a test keeps its history."""

import re
from collections.abc import Sequence
from functools import lru_cache

from testledger.model import TestResult
from testledger.readers.parsing.values import without_colour

_ADDRESS = r"(?<= at )0x[0-9A-Fa-f]{6,16}\b|(?<=\w:)0x[0-9a-f]{8,16}\b|\b0xc0[0-9a-f]{8}\b|(?<=\$/)0x[0-9a-f]{16}\b"
_JAVA_HASH = r"((?:\b[A-Z][\w$]{0,200};?|\[[BCDFIJSZ])@)[0-9a-f]{5,8}\b(?![.-]\w)"
_MOCK_HASH = r"(\bMock for [\w$]{1,200}), hashCode: \d++"  # Mockito.
_RANDOM_ID = r"(?i)\b[0-9a-f]{8}-[0-9a-f]{4}-[47][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}\b"
# Only folders that belong to a machine: `/api/users/1` in a name is a route, and stays.
_MACHINE_PATH = (
    r"(?<![\w./:])(?:file://)?(?:/(?:home|Users|builds|workspaces?|__w|var|private|opt|mnt)/[^\s/]{1,200}|/tmp|/root"
    r"|[A-Za-z]:)[/\\][^\s\"'<>|,()\[\]]{1,400}\.[A-Za-z]\w{0,9}\b"
)
_JAVA_GENERATED_CLASS = (
    r"(?<=\$\$Lambda)[$\d]*+(?:/(?:0x(?:[0-9a-f]++|…)|\d++))?(?:@(?:[0-9a-f]{1,8}\b|…))?"
    r"|(?<=\$MockitoMock)\$\w++|(?<=CGLIB)\$\$[0-9a-f]++|(?<=\$Proxy)\d++"
)

_BROWSERS = ("Chrom", "Firefox", "Safari", "Edge", "Opera", "Electron", "PhantomJS", "WebKit")
# WebdriverIO starts a class name with `chrome.131_0_6701_0`.
_BROWSER = "|".join([*_BROWSERS, r"^(?:chrome|firefox|safari|msedge|microsoftedge)(?=\.\d+_)"])
# Karma writes `Chrome Headless 131.0.6701.0 (Linux 6.8)`, and in a class name has underscores for spaces and dots.
_BROWSER_VERSION = (
    rf"((?:{_BROWSER})[A-Za-z]*+(?:[ _](?:Headless|Mobile|WebView))*+)(?:[ _/.]|(?<=Headless))"
    r"(\d++(?:[._]\d++){1,3})"
    r"(?:([ _]\([A-Za-z_ ]++)(?<=[ _])\d[\d._]*+(?=\)))?"
)
_LINE_NUMBER = (
    r"(?:(?<=\.[cm][jt]s)|(?<=\.[jt]sx)|(?<=\.[jt]s)|(?<=\.rb)|(?<=\.py)|(?<=\.go)|(?<=\.php)|(?<=\.feature))"
    r":(\d++(?::\d++)?)| \((line \d++)\)"
)
_KARATE_POSITION = r"\[(\d++)(?:\.(\d++))?:\d++\](?: ++|$)"  # Scenario, example and line.
_TARGET_FRAMEWORK = r"(?i)[/\\](?:\w++_)?(net(?:coreapp|standard)?\d[\w.-]*+)(?=[/\\])"
# A name with none of these cannot change.
_HINTS = ("\x1b", "\ufdd0", "0x", "@", "$", "-4", "-7", "/", "\\", ":", "(line ", *_BROWSERS)

_CHECKOUT = (
    r"(?i)(?:/home/runner/work|/users/runner/work|/__w|[a-z]:/a)/[^/]+/[^/]+/|.*?/_?work/\d+/s/"
    r"|/usr/src/[^/]+/|/var/lib/|/app/|/(?:home|users)/[^/]+/(?:src/)?"
)
_SOURCE_ROOTS = {"src", "test", "tests", "spec", "specs", "__tests__", "e2e", "cypress", "features", "packages", "apps"}


def stabilise(tests: Sequence[TestResult]) -> None:
    """Take out of each suite, name and variant whatever changes while the test stays the same.

    A version or a line number may be all that tells two tests apart, so it is kept as the test's qualifier.
    """
    places = {test.suite for test in tests} | {test.variant for test in tests}
    if changed := {place: stable for place in places if (stable := _stable_and_removed(place))[0] != place}:
        for test in tests:
            test.suite, from_suite = changed.get(test.suite, (test.suite, ""))
            test.variant, from_variant = changed.get(test.variant, (test.variant, ""))
            test.qualifier = test.qualifier or from_suite or from_variant
    every_name = "\n".join([test.name for test in tests])
    suspects = {id(test): test for hint in _HINTS if hint in every_name for test in tests if hint in test.name}
    for test in suspects.values():
        reported = without_colour(test.name)
        test.name, removed = _stable_and_removed(reported)
        if test.name != reported:
            test.qualifier = ", ".join(filter(None, (test.qualifier, removed)))
            test.properties = {**(test.properties or {}), "reported as": reported}


def stable_label(label: str) -> str:
    """What `stabilise` makes of a name, suite or variant, such as one that an earlier version stored."""
    return _stable_and_removed(label)[0]


def stable_name(name: str) -> str:
    """Without colour, object addresses, generated class names, random ids and checkout folders."""
    name = without_colour(name)
    if "$" in name:
        name = re.sub(_JAVA_GENERATED_CLASS, "", name)
    if "0x" in name:
        name = re.sub(_ADDRESS, "0x…", name)
    if "@" in name:
        name = re.sub(_JAVA_HASH, r"\1…", name)
    if "hashCode: " in name:
        name = re.sub(_MOCK_HASH, r"\1", name)
    if name.count("-") > 3:
        name = re.sub(_RANDOM_ID, "<uuid>", name)
    if "." in name and ("/" in name or "\\" in name):
        name = re.sub(_MACHINE_PATH, lambda path: relative_path(path[0]), name)
    return name


def _stable_and_removed(name: str) -> tuple[str, str]:
    """The stable name without its browser version and line numbers, and those numbers."""
    name, removed = stable_name(name), []
    if re.search(_BROWSER, name):
        removed += [found[2].replace("_", ".") for found in re.finditer(_BROWSER_VERSION, name)]
        name = re.sub(_BROWSER_VERSION, lambda found: found[1] + (found[3] or "").rstrip("_ "), name)
    if ":" in name or "(line " in name:
        removed += [found[2] or f"line {found[1]}" for found in re.finditer(_LINE_NUMBER, name)]
        name = re.sub(_LINE_NUMBER, "", name)
        if position := re.match(_KARATE_POSITION, name):
            removed.append(f"scenario {position[1]}")
            name = (name[position.end() :] or removed[-1]) + (f" [{position[2]}]" if position[2] else "")
    return name, ", ".join(removed)


@lru_cache
def target_framework(assembly_path: str) -> str:
    """`net8.0` in `bin/Debug/net8.0/Shop.Tests.dll`."""
    return next(reversed(re.findall(_TARGET_FRAMEWORK, assembly_path)), "").lower()


def relative_path(path: str, root: str = "") -> str:
    """A source file's path within its project, with forward slashes.

    Where the results do not state the project's `root`, an absolute path is kept from its first conventional source
    folder, or else reduced to the file's name, so that it is the same in every checkout.
    """
    path = re.sub(r"^file://(/(?=[A-Za-z]:))?", "", path.replace("\\", "/"))
    root = root.replace("\\", "/").rstrip("/")
    if root and path.startswith(f"{root}/"):
        return path[len(root) + 1 :]
    if not path.startswith("/") and path[1:3] != ":/":
        return path.removeprefix("./")
    checkout = re.match(_CHECKOUT, path)
    parts = [part for part in path[checkout.end() if checkout else 0 :].split("/") if part]
    start = next((index for index, part in enumerate(parts) if part.lower() in _SOURCE_ROOTS), -1)
    return "/".join(parts[start:])
