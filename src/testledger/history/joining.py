"""Which of the failures that begin together are one bug, and what to call such a bug."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from testledger.history.causes import CauseGroup
from testledger.history.flaky import LEAST_TOGETHER
from testledger.history.model import Example, TestInfo, grouped
from testledger.history.signature import function_of
from testledger.history.stack_frames import places
from testledger.history.state import CauseFacts
from testledger.model.text import one_line
from testledger.model.wording import count, listed

MOST_BUGS_AT_ONCE = 25
_NAME_LENGTH = 60
_EXAMPLE_MESSAGE = 1000
_EXAMPLE_TRACE = 2000

type Joined = list[list[CauseGroup]]


def join_causes(groups: Sequence[CauseGroup], has_past: bool) -> Joined:
    """The causes of each bug, the largest first.

    With a past, these are failures that began in one build, which are one bug unless the evidence parts them.
    Without one nothing is known of when they began, so they are joined only on evidence.
    """
    by_kind = defaultdict(list)
    for group in sorted(groups, key=lambda group: -len(group.failures)):
        # An environment error that is only suspected, from how many tests fail, is no evidence of a second bug.
        is_suspected = group.kind == "environment_error" and not (group.is_outage or group.kind_is_stated)
        by_kind["feature_bug" if is_suspected else group.kind].append(group)
    features = by_kind["feature_bug"]
    joined = _by_exception(features) if has_past else _by_likeness(features)
    joined.sort(key=lambda causes: -sum(len(group.failures) for group in causes))
    if len(joined) > MOST_BUGS_AT_ONCE:
        joined[MOST_BUGS_AT_ONCE - 1 :] = [[*causes for causes in joined[MOST_BUGS_AT_ONCE - 1 :]]]
    flaky = _connected(by_kind["flaky"], lambda group: [group.key])
    return [causes for causes in (*joined, by_kind["environment_error"], *flaky) if causes]


def _by_exception(groups: list[CauseGroup]) -> Joined:
    raised = [group for group in groups if group.source]
    sources = {group.source for group in raised}

    def links(group: CauseGroup) -> Iterable[Hashable]:
        signature = group.signature
        yield ("error", signature.error_type, signature.wording)
        yield from {failure.function for failure in group.failures}
        # An exception that passed through the function where another arose comes from the same code.
        yield from (("code", place) for place in sources & {group.source, *places(signature.trace)})

    joined = _connected(raised, links) if len(sources) > 1 else [raised]
    # Failed assertions do not show where the fault is, so they go with the nearest exception.
    homes: dict[Hashable, list[CauseGroup]] = {}
    for causes in joined:
        for failure in [*group.failures for group in causes]:
            homes.setdefault(("suite", failure.test.suite), causes)
            homes.setdefault(("module", failure.module), causes)
    for group in groups:
        if not group.source:
            first = group.failures[0]
            (homes.get(("suite", first.test.suite)) or homes.get(("module", first.module)) or joined[0]).append(group)
    return [sorted(causes, key=lambda group: -len(group.failures)) for causes in joined]


def _by_likeness(groups: list[CauseGroup]) -> Joined:
    statuses: Counter[int | None] = Counter()
    by_suite: dict[str, Counter[int | None]] = defaultdict(Counter)
    for group in groups:
        statuses[group.signature.got_status] += len(group.failures)
        for failure in group.failures:
            by_suite[failure.test.suite][group.signature.got_status] += 1

    def links(group: CauseGroup) -> Iterable[Hashable]:
        yield group.key
        yield from {failure.function for failure in group.failures if not group.is_specific or len(group.failures) < 3}
        # Where most of a suite gets one status, its other failed assertions are likely to follow from that.
        [(usual, _)] = by_suite[group.failures[0].test.suite].most_common(1)
        status = group.signature.got_status or (None if group.source else usual)
        if status and statuses[status] >= LEAST_TOGETHER:
            yield status

    return _connected(groups, links)


def _connected(groups: list[CauseGroup], links: Callable[[CauseGroup], Iterable[Hashable]]) -> Joined:
    """The sets of groups that share a link, directly or through others."""
    parents = list(range(len(groups)))

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    first_with: dict[Hashable, int] = {}
    for at, group in enumerate(groups):
        for link in links(group):
            one, other = sorted((root(at), root(first_with.setdefault(link, at))))
            parents[other] = one
    return list(grouped((root(at), group) for at, group in enumerate(groups)).values())


def facts_of(group: CauseGroup, with_trace: bool = True) -> CauseFacts:
    failure = group.failures[0]
    signature = failure.signature
    message = _shortened(signature.message, _EXAMPLE_MESSAGE)
    trace = _shortened(signature.trace, _EXAMPLE_TRACE) if with_trace else ""
    return CauseFacts(
        title=group.title,
        kind=group.kind,
        reason=group.reason,
        error_type="" if signature.category == "assertion" else signature.error_type,
        wording=signature.wording,
        status=signature.got_status,
        is_specific=group.is_specific,
        is_raised=bool(group.source),
        is_blank=signature.is_blank,
        known=group.known,
        example=Example(failure.run, failure.test.id, failure.test.file, message, trace),
    )


def _shortened(text: str, limit: int) -> str:
    """Keeps both ends, since languages differ on which holds the innermost frame."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n…\n{text[-limit // 2 :]}"


def title_of(tests: Sequence[tuple[TestInfo, str]], causes: Mapping[str, CauseFacts]) -> str:
    """What broke, from each failing test with the key of its cause: the one cause, or what the many share."""
    sizes = Counter(key for _, key in tests)
    lead = causes[max(sizes, key=lambda key: (causes[key].is_specific, sizes[key]))]
    if len(sizes) == 1 and not lead.is_blank:
        return lead.title
    functions = Counter(function_of(test.name) for test, _ in tests)
    names = [one_line(name, _NAME_LENGTH) for name, _ in functions.most_common(3)]
    modules = [name for name, _ in Counter(test.module for test, _ in tests).most_common()]
    where = listed(one_line(name, _NAME_LENGTH) for name in modules)
    if (group := _shared_group({test.suite for test, _ in tests})) and group.lower() not in map(str.lower, modules):
        where += f" ({one_line(group, _NAME_LENGTH)})"

    def shared[Value](fact: Callable[[CauseFacts], Value]) -> Value | None:
        """What more than half of the tests have in common."""
        [(value, times)] = Counter(fact(causes[key]) for _, key in tests).most_common(1)
        return value if times * 2 > len(tests) else None

    if status := shared(lambda cause: cause.status):
        return f"Requests get status {status} in {where}"
    if lead.is_specific and shared(lambda cause: cause.wording) == lead.wording:
        others = sum(causes[key].wording != lead.wording for key in sizes)
        return f"{lead.title.rstrip('.')}, and {count(others, 'other cause')}" if others else lead.title
    if len(names) == 1:
        return f"{_quoted(names[0])} fails" + (" in several cases" if len(tests) > 1 else "")
    if error_type := shared(lambda cause: cause.error_type):
        return f"{error_type} in {where}"
    if len(names) == 2 and len("".join(names)) < 1.5 * _NAME_LENGTH:
        return f"{_quoted(names[0])} and {_quoted(names[1])} fail"
    return f"Tests fail in {where}, such as “{names[0]}”"


def _quoted(name: str) -> str:
    return f"“{name}”" if " " in name else name


def _shared_group(suites: set[str]) -> str:
    """The innermost of the nested groups, such as `describe` blocks, that all the suites are in."""
    first, *others = (suite.split(" > ")[1:] for suite in sorted(suites))
    return next((group for group in reversed(first) if all(group in other for other in others)), "")
