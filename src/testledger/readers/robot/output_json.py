"""Robot Framework's output.json, from version 7. It holds what output.xml does, and is read by way of that."""

import re
from collections.abc import Iterator
from html import escape

from testledger.model import Run
from testledger.readers import robot
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.values import JsonObject, as_dict, as_dicts, as_text, as_texts, without_colour
from testledger.readers.parsing.xml import XmlDocument, XmlSource

NAME = robot.NAME

_TAGS = {"KEYWORD": "kw", "SETUP": "kw", "TEARDOWN": "kw", "IF/ELSE ROOT": "if", "TRY/EXCEPT ROOT": "try"}
_TAGS |= {"FOR": "for", "WHILE": "while", "ITERATION": "iter", "VAR": "variable"}
_TAGS |= {kind: kind.lower() for kind in ("GROUP", "RETURN", "BREAK", "CONTINUE", "ERROR")}
_FIXTURES = ("setup", "teardown")
_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    if "generator" in report:
        return as_text(report["generator"]).startswith(("Robot", "Rebot"))
    # Before version 7.2, the file holds only the top suite.
    return {"name", "status", "elapsed_time"} <= report.keys() and not report.keys().isdisjoint(("tests", "suites"))


def read(document: Document) -> Run:
    report = as_dict(document.data)
    suite = as_dict(report, "suite") if "generator" in report else report
    errors = _element("errors", *map(_message, as_dicts(report.get("errors"))))
    as_xml = XmlDocument(XmlSource.of(_element("robot", _suite(suite), errors).encode()), document.label)
    run = robot.read(as_xml)
    run.notices += tuple(as_xml.notices)
    return run


def _element(tag: str, *children: str, **attributes: object) -> str:
    stated = "".join(f' {name}="{_text(value)}"' for name, value in attributes.items() if value is not None)
    return f"<{tag}{stated}>{''.join(children)}</{tag}>"


def _text(value: object) -> str:
    return escape(re.sub(_NOT_XML, "", without_colour(as_text(value))))


def _each(tag: str, values: object) -> Iterator[str]:
    return (_element(tag, _text(value)) for value in as_texts(values))


def _suite(suite: JsonObject) -> str:
    return _element(
        "suite",
        *map(_suite, as_dicts(suite.get("suites"))),
        *map(_test, as_dicts(suite.get("tests"))),
        *(_element("meta", _text(value), name=name) for name, value in as_dict(suite, "metadata").items()),
        *_body(suite),
        name=suite.get("name") or "",
        source=suite.get("source"),
    )


def _test(test: JsonObject) -> str:
    facts = (*_each("doc", test.get("doc")), *_each("tag", test.get("tags")))
    return _element("test", *facts, *_body(test), name=test.get("name"), line=test.get("lineno"))


def _body(owner: JsonObject) -> Iterator[str]:
    """Its setup, steps, messages and teardown, and then its status."""
    setup, teardown = ([{**each, "type": key.upper()} for each in as_dicts(owner.get(key))] for key in _FIXTURES)
    for item in (*setup, *as_dicts(owner.get("body")), *teardown):
        yield _message(item) if item.get("type") == "MESSAGE" else _step(item)
    if "status" in owner:
        times = {"start": owner.get("start_time"), "elapsed": owner.get("elapsed_time")}
        yield _element("status", _text(owner.get("message")), status=owner["status"], **times)


def _step(step: JsonObject) -> str:
    kind = as_text(step.get("type")) or "KEYWORD"
    tag = _TAGS.get(kind, "branch")
    assigned = step.get("assign")
    if isinstance(assigned, dict):
        variables = [_element("var", _text(value), name=name) for name, value in assigned.items()]
    else:
        variables = [*_each("var", step.get("value") if kind == "VAR" else assigned)]
    return _element(
        tag,
        *variables,
        *_each("arg", step.get("args")),
        *_each("value", step.get("values")),
        *_each("pattern", step.get("patterns")),
        *_body(step),
        type=kind if tag in ("kw", "branch") else None,
        **{key: step.get(key) for key in ("name", "condition", "flavor")},
    )


def _message(message: JsonObject) -> str:
    return _element("msg", _text(message.get("message")), level=message.get("level"), html=message.get("html") or None)
