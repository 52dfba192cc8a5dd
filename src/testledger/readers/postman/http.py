"""Requests, responses and their secrets as Postman's runtime serialises them, which Newman and Apidog both embed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from w3lib.encoding import html_to_unicode

from testledger.limits import MAX_NESTING
from testledger.model import Json, Request, Response
from testledger.model.wording import count
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_list,
    as_text,
    nesting_depth,
    parse_int,
    parse_milliseconds,
)

# A body sits several levels down in a run, which must itself stay within the limit to be read again.
_DEEPEST_BODY = MAX_NESTING // 2
_SNIFFED_CHARACTERS = 1000

_SECRET_OF_AUTH = re.compile(r"(?i)(?:secret|password|passphrase|token|verifier|\w(?<!param)key|^value)$")
_TEMPLATE = re.compile(r"\{\{([^{}]+)\}\}")
_SHORTEST_SECRET = 6


def request_of(request: Any) -> Request | None:
    if isinstance(request, str):
        return Request("GET", request)
    if not as_dict(request):
        return None
    headers = _table(request.get("header"))
    return Request(
        as_text(request.get("method")), _url(request.get("url")), headers, _sent_body(as_dict(request, "body"))
    )


def path_variables(written: Any, sent: Any) -> JsonObject:
    """The value of each `:name` in the path. The URL that was sent has lost the name, which may say it is secret."""
    names, values = (list(map(as_text, as_list(as_dict(request, "url").get("path")))) for request in (written, sent))
    found: JsonObject = {}
    for request in (written, sent):
        found |= _table(as_dict(request, "url").get("variable")) or {}
    # From the end, since a variable in the host may add segments at the start.
    for name, value in zip(reversed(names), reversed(values), strict=False):
        if name.startswith(":") and not value.startswith(":") and len(values) >= len(names):
            found[name[1:]] = value
    return found


def response_of(response: JsonObject) -> Response | None:
    if not response:
        return None
    headers = _table(response.get("header"))
    media_type = next((value for name, value in (headers or {}).items() if name.lower() == "content-type"), "")
    return Response(
        status=parse_int(response.get("code")),
        reason=as_text(response.get("status")),
        headers=headers,
        body=_received_body(response, media_type),
        duration=parse_milliseconds(response.get("responseTime")),
    )


def _enabled(pairs: Any) -> list[JsonObject]:
    return [pair for pair in as_dicts(pairs) if not pair.get("disabled")]


def _table(pairs: Any) -> dict[str, str] | None:
    values: dict[str, list[str]] = {}
    for pair in _enabled(pairs):
        value = f"File {as_text(pair.get('src'))}" if pair.get("type") == "file" else as_text(pair.get("value"))
        values.setdefault(as_text(pair.get("key")), []).append(value)
    return {name: "\n".join(repeated) for name, repeated in values.items()} or None


def _url(url: Any) -> str:
    if not isinstance(url, dict):
        return as_text(url)
    variables = {f":{name}": value for name, value in (_table(url.get("variable")) or {}).items() if value}
    segments = (variables.get(segment, segment) for segment in map(as_text, as_list(url.get("path"))))
    query = "&".join(
        as_text(pair.get("key")) + ("" if pair.get("value") is None else f"={as_text(pair['value'])}")
        for pair in _enabled(url.get("query"))
    )
    user = ":".join(as_text(part) for part in map(as_dict(url, "auth").get, ("user", "password")) if part)
    parts = (
        f"{as_text(url['protocol'])}://" if url.get("protocol") else "",
        f"{user}@" if user else "",
        ".".join(map(as_text, as_list(url.get("host")))),
        f":{as_text(url['port'])}" if url.get("port") else "",
        *(f"/{segment}" for segment in segments),
        f"?{query}" if query else "",
    )
    return "".join(parts) or as_text(url.get("raw"))


def _sent_body(body: JsonObject) -> Json:
    mode = as_text(body.get("mode"))
    content = None if body.get("disabled") else body.get(mode)
    if not content:
        return None
    if mode in ("urlencoded", "formdata"):
        return _table(content)
    if mode == "file":
        return f"File {as_text(as_dict(content).get('src'))}"
    if mode == "graphql":
        return {
            key: _json_or_text(as_text(value)) if key == "variables" else value
            for key, value in as_dict(content).items()
        }
    return _json_or_text(as_text(content))


def _received_body(response: JsonObject, media_type: str) -> Json:
    """Bytes are never kept as numbers, in which masking could not see a secret."""
    stream = response.get("stream")
    data = as_dict(stream).get("data")
    if not isinstance(data, list):
        return _json_or_text(stream if isinstance(stream, str) else as_text(response.get("body")))
    try:
        content = bytes(data)
    except TypeError, ValueError:
        return "The report holds this body in a form that cannot be read."
    decoded = html_to_unicode(f"{media_type}; charset=utf-8", content)[1]
    start = decoded[:_SNIFFED_CHARACTERS]
    if "\0" in start or start.count("\ufffd") > max(2, len(start) // 4):
        kind = media_type.partition(";")[0].strip() or "binary data"
        return f"{count(len(content), 'byte')} of {kind}, which were not kept."
    return _json_or_text(decoded)


def _json_or_text(body: str) -> Json:
    if not body.lstrip().startswith(("{", "[")):
        return body or None
    try:
        value = msgspec.json.decode(body)
    except msgspec.DecodeError, RecursionError:
        return body
    is_shallow = body.count("{") + body.count("[") <= _DEEPEST_BODY or nesting_depth(value) <= _DEEPEST_BODY
    return value if is_shallow else body


def secret_properties(
    variables: list[JsonObject], owners_of_auth: Iterable[Any], known: Iterable[Any] = ()
) -> JsonObject:
    """Secrets that a report marks only by their type or place, as properties whose names say that they are secret.

    Masking hides such a property's values wherever they occur in the run, as in a URL or a body. `owners_of_auth` are
    collections, folders and requests; `known` are values that are certainly secret.
    """
    placed = {value for owner in owners_of_auth for value in _auth_secrets(as_dict(owner, "auth"))}
    placed_names = {name for value in placed for name in _TEMPLATE.findall(value)}
    certain = {value for value in placed if not _TEMPLATE.search(value)} | set(map(as_text, known))
    # Newman 6 rewrites the type `secret` as `any`, so no variable's value is safe to show.
    possible: dict[str, list[str]] = {}
    for variable in variables:
        name = as_text(variable.get("key") or variable.get("name"))
        values = {as_text(variable.get(key)) for key in ("value", "initialValue")}
        if variable.get("type") == "secret" or variable.get("secret") is True or name in placed_names:
            certain |= values
        elif long_enough := sorted(value for value in values if len(value) >= _SHORTEST_SECRET):
            possible.setdefault(name, []).extend(long_enough)
    properties = {
        "secrets and passwords": sorted(certain - {""}),
        "variables that may be secret": {name: same[0] if len(same) == 1 else same for name, same in possible.items()},
    }
    return {name: value for name, value in properties.items() if value}


def _auth_secrets(auth: JsonObject) -> Iterator[str]:
    for settings in auth.values():
        pairs = [(as_text(pair.get("key")), pair.get("value")) for pair in as_dicts(settings)]
        # The older collection format has an object where the newer has a list of pairs.
        for name, value in settings.items() if isinstance(settings, dict) else pairs:
            if isinstance(value, str) and _SECRET_OF_AUTH.search(name):
                yield value
