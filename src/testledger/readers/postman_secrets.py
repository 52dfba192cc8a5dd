"""Secrets that a Newman or Apidog report marks only by their type or place.

They can come back in URLs and bodies under harmless names. Masking hides the values of a property whose name says
secret and then hunts them through the run, so they are handed over as such properties.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from testledger.readers.loose import Fields, fields, objects, text

_SECRET_OF_AUTH = re.compile(r"(?i)(?:secret|password|passphrase|token|verifier|\w(?<!param)key|^value)$")
_TEMPLATE = re.compile(r"\{\{([^{}]+)\}\}")
_SHORTEST_HUNTED = 6


def secret_properties(variables: list[Fields], owners_of_auth: Iterable[Any], known: Iterable[Any] = ()) -> Fields:
    """`owners_of_auth` are collections, folders and requests; `known` are values that are certainly secret."""
    placed = {value for owner in owners_of_auth for value in _auth_secrets(fields(owner, "auth"))}
    placed_names = {name for value in placed for name in _TEMPLATE.findall(value)}
    certain = {value for value in placed if not _TEMPLATE.search(value)} | set(map(text, known))
    # Newman 6 rewrites the type `secret` as `any`, so no variable's value is safe to show.
    possible: dict[str, list[str]] = {}
    for variable in variables:
        name = text(variable.get("key") or variable.get("name"))
        values = {text(variable.get(key)) for key in ("value", "initialValue")}
        if variable.get("type") == "secret" or variable.get("secret") is True or name in placed_names:
            certain |= values
        elif long_enough := sorted(value for value in values if len(value) >= _SHORTEST_HUNTED):
            possible.setdefault(name, []).extend(long_enough)
    properties = {
        "secrets and passwords": sorted(certain - {""}),
        "variables that may be secret": {name: same[0] if len(same) == 1 else same for name, same in possible.items()},
    }
    return {name: value for name, value in properties.items() if value}


def _auth_secrets(auth: Fields) -> Iterator[str]:
    for settings in auth.values():
        pairs = [(text(pair.get("key")), pair.get("value")) for pair in objects(settings)]
        # The older collection format has an object where the newer has a list of pairs.
        for name, value in settings.items() if isinstance(settings, dict) else pairs:
            if isinstance(value, str) and _SECRET_OF_AUTH.search(name):
                yield value
