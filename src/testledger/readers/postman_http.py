"""Requests and responses as Postman's runtime serialises them, which Newman and Apidog both embed."""

from typing import Any

import msgspec
from w3lib.encoding import html_to_unicode

from testledger.limits import MAX_NESTING
from testledger.model import Json, Request, Response
from testledger.model.wording import count
from testledger.readers.loose import Fields, fields, height, listed, objects, text
from testledger.readers.values import integer, milliseconds

# A body sits several levels down in a run, which must itself stay within the limit to be read again.
_DEEPEST_BODY = MAX_NESTING // 2
_SNIFFED_CHARACTERS = 1000


def request_of(request: Any) -> Request | None:
    if isinstance(request, str):
        return Request("GET", request)
    if not fields(request):
        return None
    headers = _table(request.get("header"))
    return Request(text(request.get("method")), _url(request.get("url")), headers, _sent_body(fields(request, "body")))


def response_of(response: Fields) -> Response | None:
    if not response:
        return None
    headers = _table(response.get("header"))
    media_type = next((value for name, value in (headers or {}).items() if name.lower() == "content-type"), "")
    return Response(
        status=integer(response.get("code")),
        reason=text(response.get("status")),
        headers=headers,
        body=_received_body(response, media_type),
        duration=milliseconds(response.get("responseTime")),
    )


def _enabled(pairs: Any) -> list[Fields]:
    return [pair for pair in objects(pairs) if not pair.get("disabled")]


def _table(pairs: Any) -> dict[str, str] | None:
    values: dict[str, list[str]] = {}
    for pair in _enabled(pairs):
        value = f"File {text(pair.get('src'))}" if pair.get("type") == "file" else text(pair.get("value"))
        values.setdefault(text(pair.get("key")), []).append(value)
    return {name: "\n".join(repeated) for name, repeated in values.items()} or None


def _url(url: Any) -> str:
    if not isinstance(url, dict):
        return text(url)
    variables = {f":{name}": value for name, value in (_table(url.get("variable")) or {}).items() if value}
    segments = (variables.get(segment, segment) for segment in map(text, listed(url.get("path"))))
    query = "&".join(
        text(pair.get("key")) + ("" if pair.get("value") is None else f"={text(pair['value'])}")
        for pair in _enabled(url.get("query"))
    )
    user = ":".join(text(part) for part in map(fields(url, "auth").get, ("user", "password")) if part)
    parts = (
        f"{text(url['protocol'])}://" if url.get("protocol") else "",
        f"{user}@" if user else "",
        ".".join(map(text, listed(url.get("host")))),
        f":{text(url['port'])}" if url.get("port") else "",
        *(f"/{segment}" for segment in segments),
        f"?{query}" if query else "",
    )
    return "".join(parts) or text(url.get("raw"))


def _sent_body(body: Fields) -> Json:
    mode = text(body.get("mode"))
    content = None if body.get("disabled") else body.get(mode)
    if not content:
        return None
    if mode in ("urlencoded", "formdata"):
        return _table(content)
    if mode == "file":
        return f"File {text(fields(content).get('src'))}"
    if mode == "graphql":
        return {
            key: _json_or_text(text(value)) if key == "variables" else value for key, value in fields(content).items()
        }
    return _json_or_text(text(content))


def _received_body(response: Fields, media_type: str) -> Json:
    """Bytes are never kept as numbers, in which masking could not see a secret."""
    stream = response.get("stream")
    data = fields(stream).get("data")
    if not isinstance(data, list):
        return _json_or_text(stream if isinstance(stream, str) else text(response.get("body")))
    try:
        content = bytes(data)
    except TypeError, ValueError:
        return "The report holds this body in a form that cannot be read."
    decoded = html_to_unicode(media_type, content)[1]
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
    is_shallow = body.count("{") + body.count("[") <= _DEEPEST_BODY or height(value) <= _DEEPEST_BODY
    return value if is_shallow else body
