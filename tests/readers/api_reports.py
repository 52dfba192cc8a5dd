"""Pieces of Newman's and Apidog's reports."""

import json

from testledger.readers import read_file

START = 1_790_000_000_000
URL = {"protocol": "https", "host": ["shop", "test"], "port": "8443", "path": ["orders"], "query": [], "variable": []}


def item(name, **more):
    return {"id": f"id-{name}", "name": name, "request": {"method": "GET", "url": URL}, **more}


def cursor(name, iteration=0):
    return {"ref": f"{name}-{iteration}", "iteration": iteration}


def response(content=b"{}", media_type="application/json"):
    stream = {"type": "Buffer", "data": list(content)}
    header = [{"key": "Content-Type", "value": media_type}]
    return {"code": 200, "status": "OK", "header": header, "stream": stream, "responseTime": 40}


def execution(name, iteration=0, **more):
    sent = {"request": item(name)["request"], "response": response()}
    return {"cursor": cursor(name, iteration), "item": item(name), **sent, **more}


def assertion_error(name="status is 200", message="expected 500 to equal 200", **more):
    return {"name": "AssertionError", "index": 0, "test": name, "message": message, **more}


def failure(name, error, at="assertion:0 in test-script", iteration=0):
    return {"error": error, "at": at, "source": item(name), "cursor": cursor(name, iteration)}


def read(folder, report):
    path = folder / "report.json"
    path.write_text(report if isinstance(report, str) else json.dumps(report))
    return read_file(path, "report.json")


def masked_report(cli, folder, report):
    (folder / "report.json").write_text(json.dumps(report))
    cli("report", "report.json", "--format", "json", "-o", "out.json")
    return (folder / "out.json").read_text()
