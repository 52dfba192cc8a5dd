"""Visits every string of a run. Fields are found by reflection, so one added to the model later is masked too."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from itertools import chain, compress
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from testledger.model import Attachment, Json, Run, RunInfo

# Our own words and digests, which a user's pattern must not spoil.
_NOT_FROM_INPUT = {(RunInfo, "id_from"), (Run, "stated_verdict"), (Attachment, "digest")}
_CONTAINERS = (dict, list, tuple)
_BATCH = 1000  # Small enough to stay in the processor's cache while each field is read.


class FieldColumn(Struct, frozen=True):
    """One field of many facts of a type, where it is filled. Whole columns are handled without a call per string."""

    owners: list[Any]
    field: str
    values: list[Json]
    is_text: bool


def columns(facts: Sequence[Struct]) -> Iterator[FieldColumn]:
    for start in range(0, len(facts), _BATCH):
        batch = facts[start : start + _BATCH]
        model = type(batch[0])
        cells = list(chain.from_iterable(map(astuple, batch)))
        for position, field in enumerate(model.__struct_fields__):
            values = cells[position :: len(model.__struct_fields__)]
            if _are_empty(values) or (model, field) in _NOT_FROM_INPUT:
                continue
            filled = list(filter(None, values))
            types = set(map(type, filled))
            if all(issubclass(kind, Struct) for kind in types):
                yield from columns(filled)
            elif types <= {tuple, list} and isinstance(filled[0][0], Struct):
                yield from columns([item for value in filled for item in value])
            elif any(issubclass(kind, (str, *_CONTAINERS)) and not issubclass(kind, Enum) for kind in types):
                yield FieldColumn(list(compress(batch, values)), field, filled, is_text=types == {str})


def _are_empty(values: list[Json]) -> bool:
    # Most fields hold their default throughout, and counting one object is the fastest way to see that.
    return (not values[0] and values.count(values[0]) == len(values)) or not any(values)


def strings_in(value: Json, found: list[str]) -> None:
    pending = [value]
    for item in pending:
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, _CONTAINERS):
            pending += item
            if isinstance(item, dict):
                pending += item.values()


def rewritten(value: Json, rewrite: Callable[[str], str]) -> Json:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, dict):
        return rekeyed([(rewritten(key, rewrite), rewritten(item, rewrite)) for key, item in value.items()])
    if isinstance(value, list | tuple):
        return type(value)(rewritten(item, rewrite) for item in value)
    return value


def rekeyed(items: list[tuple[str, Json]]) -> dict[str, Json]:
    """Keys that differed only in a secret are numbered, so that no value is lost."""
    table = dict(items)
    if len(table) == len(items):
        return table
    taken, table = table, {}
    numbers: dict[str, int] = defaultdict(lambda: 1)
    for shared, item in items:
        key = shared
        while key in table or (key != shared and key in taken):
            numbers[shared] += 1
            key = f"{shared} #{numbers[shared]}"
        table[key] = item
    return table


def facts_in(fact: Struct) -> Iterator[Struct]:
    yield fact
    for value in filter(None, astuple(fact)):
        if isinstance(value, Struct):
            yield from facts_in(value)
        elif isinstance(value, tuple) and isinstance(value[0], Struct):
            for item in value:
                yield from facts_in(item)
