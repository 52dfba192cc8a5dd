"""A test that is in several files of one run: either a retry, or the same name in another environment or package.

Folding a retry can turn a failure into a pass, so it needs evidence. Without it, the results stay apart.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from testledger.intake import names
from testledger.intake.source_runs import SourceRun
from testledger.model import FAILING, Run, Status, TestResult
from testledger.model.run import numbers_in
from testledger.readers.parsing.results import with_attempts

type _TestKey = tuple[str, ...]

_FORMATS_WITH_UNIQUE_NAMES = ("pytest", "robot", "playwright", "go", "testng", "trx", "nunit2", "nunit3", "xunit")
# A module or class, as opposed to a title or a file of JavaScript tests, in which titles may repeat.
_CODE_NAME = r"(?!.*\.[cm]?[jt]sx?$)(?:\w+(?:[./\\$+]\w[\w-]*)+|test_\w+|\w+_test)"
_RETRY_WORD = r"(?i)re-?run|retr(?:y|ies)|last-?failed|(?<![a-z])lf(?![a-z])"
_ENVIRONMENT_WORD = (
    r"(?<![a-z])(?:(?:py|python|pypy|cp|node|jdk|java|net|go|ruby|php)[-_]?\d[\d.]*(?<!\.)"
    r"|linux|ubuntu|windows|macos|chromium|chrome|firefox|webkit|safari|edge|android|ios|x64|arm64)(?![a-z])"
)
_CHANGES_EVERY_RUN = (
    r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d(?:[-_ T.:]\d+)*|(?=[a-f]*\d)[0-9a-f]{6,}"
    r"|(?<![a-z\d])\d{4,}"
)
_LONGEST_WAIT_FOR_A_RETRY = timedelta(hours=2)


def fold_retries(parts: Sequence[SourceRun]) -> list[SourceRun]:
    """Each retried test once, with its earlier results as attempts. The parts given are not changed."""
    by_path = {part.source.path: part for part in parts}
    _fold_bazel_attempts(by_path)
    _fold_reruns(by_path)
    return list(by_path.values())


def _fold_bazel_attempts(parts: dict[Path, SourceRun]) -> None:
    """Bazel runs a whole target again, and moves each earlier test.xml to test_attempts/attempt_N.xml."""
    earlier = [path for path in parts if path.parent.name == "test_attempts" and path.name.startswith("attempt_")]
    for path in sorted(earlier, key=lambda path: numbers_in(path.name), reverse=True):
        final = parts.get(path.parent.parent / "test.xml")
        if not final or final.run.crashed or not final.run.tests:
            continue
        attempt = parts[path].run
        tries, counts = _unique_tests(attempt), Counter(map(_key, final.run.tests))
        tests = [
            _retried(tries[_key(test)], test) if counts[_key(test)] == 1 and _key(test) in tries else test
            for test in final.run.tests
        ]
        rest = [test for test in attempt.tests if counts[_key(test)] != 1 or _key(test) not in tries]
        # For a target that died or timed out, Bazel writes a single entry that is named after the target.
        target = re.sub(r"_shard_\d+/\d+$", "", rest[0].name) if len(attempt.tests) == len(rest) == 1 else ""
        is_target = target.rpartition("/")[2] in path.parts
        if is_target and not _failing_keys(final.run):
            died = rest.pop()
            tests.append(_retried(died, TestResult(died.name, Status.PASSED, died.suite, load_error=True)))
        notices = (f"An earlier attempt did not finish: {attempt.crashed}",) if attempt.crashed else ()
        parts[final.source.path] = final._replace(run=replace(final.run, tests=tests))
        parts[path] = parts[path]._replace(
            run=replace(attempt, tests=rest, crashed=None, stopped_early=False, notices=attempt.notices + notices)
        )


def _fold_reruns(parts: dict[Path, SourceRun]) -> None:
    """`pytest --lf` and `robot --rerunfailed` write a later file that holds only the tests that failed."""
    failing: dict[Path, set[_TestKey]] = {}
    failed_in: defaultdict[_TestKey, list[Path]] = defaultdict(list)
    # A runner with unique names may have written the same failures as JUnit too.
    own_reports = [part.run for part in parts.values() if part.format in _FORMATS_WITH_UNIQUE_NAMES]
    unique_names = {test.name for run in own_reports for test in run.tests if test.status in FAILING}
    for later in sorted((part for part in parts.values() if part.run.info.started), key=lambda part: part.started):
        path = later.source.path
        candidates = failed_in.get(_key(later.run.tests[0]), ()) if later.run.tests else ()
        firsts = [parts[first] for first in candidates if _is_rerun(later, parts[first], failing[first])]
        if firsts and all(
            test.name in unique_names or re.fullmatch(_CODE_NAME, test.suite) for test in later.run.tests
        ):
            # In a matrix several files may have the same failures. The rerun belongs to the one that it is named like.
            first = max(reversed(firsts), key=lambda first: _shared_start(first.source.label, later.source.label))
            retries = _unique_tests(later.run)
            tests = [_retried(test, retries[_key(test)]) if _key(test) in retries else test for test in first.run.tests]
            parts[path] = later._replace(run=replace(later.run, tests=[]))
            path = first.source.path
            parts[path] = first._replace(run=replace(first.run, tests=tests))
            if first.format == "robot":
                _drop_merged_copy(parts, parts[path])
            failing[path] = _failing_keys(parts[path].run)
        else:
            failing[path] = _failing_keys(later.run)
            for key in failing[path]:
                failed_in[key].append(path)


def _is_rerun(later: SourceRun, first: SourceRun, failed: set[_TestKey]) -> bool:
    if len(later.run.tests) > len(failed) or later.format != first.format or later.run.crashed:
        return False
    retries = _unique_tests(later.run)
    if len(retries) < len(later.run.tests) or not retries.keys() <= failed:
        return False
    ended = first.started + timedelta(seconds=first.run.info.duration or 0)
    if not first.started < later.started < ended + _LONGEST_WAIT_FOR_A_RETRY:
        return False
    if _environment(first) != _environment(later):
        return False
    # Unless its name says so, a rerun must have exactly the failures, and fewer tests, and lie in the same folder.
    own_words = _differing_words([_words(later.source.label), _words(first.source.label)], "-")[0]
    is_named_so = re.search(_RETRY_WORD, own_words)
    is_beside = later.source.path.parent == first.source.path.parent
    if not is_named_so and not (is_beside and len(first.run.tests) > len(retries) == len(failed)):
        return False
    originals = _unique_tests(first.run)
    return all(
        key in originals and (test.file == originals[key].file or not test.file or not originals[key].file)
        for key, test in retries.items()
    )


def _environment(part: SourceRun) -> tuple[object, ...]:
    words = set(re.findall(_ENVIRONMENT_WORD, part.source.label.lower()))
    return part.run.info.environment, words


def _drop_merged_copy(parts: dict[Path, SourceRun], folded: SourceRun) -> None:
    """`rebot --merge` writes what we have just worked out. Robot's times are too fine to be equal by chance."""

    def results(run: Run) -> set[object]:
        return {(_key(test), test.status, test.duration, test.started) for test in run.tests}

    for path, part in parts.items():
        if part is not folded and part.format == folded.format and results(part.run) == results(folded.run):
            parts[path] = part._replace(run=replace(part.run, tests=[]))


def _retried(earlier: TestResult, later: TestResult) -> TestResult:
    """The later result, with the earlier one as an attempt. A retry that was skipped leaves the failure standing."""
    if earlier.status in FAILING and later.status not in (*FAILING, Status.PASSED):
        return earlier
    if earlier.status not in FAILING and later.status not in FAILING and not earlier.attempts:
        return later
    test = with_attempts(replace(later, file=later.file or earlier.file), [earlier])
    test.attempts = (*earlier.attempts, *test.attempts, *later.attempts)
    test.flaky |= later.flaky or (earlier.flaky and later.status is Status.PASSED)
    return test


def _key(test: TestResult) -> _TestKey:
    return (test.id, test.qualifier) if test.id else (test.suite, test.name, test.variant, test.qualifier)


def _failing_keys(run: Run) -> set[_TestKey]:
    return {_key(test) for test in run.tests if test.status in FAILING}


def _unique_tests(run: Run) -> dict[_TestKey, TestResult]:
    counts = Counter(map(_key, run.tests))
    return {_key(test): test for test in run.tests if counts[_key(test)] == 1}


def _shared_start(one: str, other: str) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def qualify_equal_names(parts: Sequence[SourceRun]) -> None:
    """Where nothing in the results tells two tests apart, the name of the result file does. Their order must not."""
    holders = Counter([*set(map(_key, part.run.tests)) for part in parts])
    equal: defaultdict[_TestKey, dict[str, list[TestResult]]] = defaultdict(dict)
    if not (repeated := {key for key, count in holders.items() if count > 1}):
        return
    for part in parts:
        for test in part.run.tests:
            if (key := _key(test)) in repeated:
                equal[key].setdefault(part.source.label, []).append(test)
    stable_names = cache(_stable_names)
    for by_label in equal.values():
        # A test's own file is the better qualifier, but some runners give it only for a failure.
        if len({tests[0].file for tests in by_label.values()} - {""}) < len(by_label):
            for name, tests in zip(stable_names(tuple(by_label)), by_label.values(), strict=True):
                for test in tests:
                    test.qualifier = ", ".join(filter(None, (test.qualifier, name)))


def _stable_names(labels: Sequence[str]) -> list[str]:
    """What differs between the paths of result files, and will be the same in the next run."""
    stems = [label.rpartition(".")[0] if names.has_result_suffix(label) else label for label in labels]
    return _differing_words([_words(re.sub(_CHANGES_EVERY_RUN, "", stem)) for stem in stems], " ")


def _differing_words(lists: list[list[str]], separator: str) -> list[str]:
    shared = set.intersection(*map(set, lists))
    return [separator.join(dict.fromkeys(word for word in words if word not in shared)) for words in lists]


def _words(path: str) -> list[str]:
    """A dot separates words, except in a version such as 3.15."""
    return re.findall(r"(?:[^\W_]|(?<=\d)\.(?=\d))+", path)
