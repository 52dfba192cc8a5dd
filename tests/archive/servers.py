"""Remotes on this machine: an S3 server, and a git repository served over HTTP."""

import logging
import os
import subprocess
from contextlib import contextmanager
from threading import Lock, Thread

from werkzeug.serving import make_server


@contextmanager
def served(application):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    running = make_server("127.0.0.1", 0, application, threaded=True)
    Thread(target=running.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
    try:
        yield running.port
    finally:
        running.shutdown()


def answering(status, body=""):
    def application(environ, start_response):
        start_response(status, [("Content-Length", str(len(body)))])
        return [body.encode()]

    return application


def git_host(root, readers, writers):
    """git's own HTTP server, which lets in these values of the Authorization header."""

    def application(environ, start_response):
        sent = environ.get("HTTP_AUTHORIZATION")
        is_push = "receive-pack" in environ["PATH_INFO"] + environ["QUERY_STRING"]
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        if sent not in (writers if is_push else (*readers, *writers)):
            start_response("403 Forbidden" if sent in readers else "401 Unauthorized", [("WWW-Authenticate", "Basic")])
            return []
        variables = {name: value for name, value in environ.items() if isinstance(value, str)}
        variables |= {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(root), "GIT_HTTP_EXPORT_ALL": "1"}
        answer = subprocess.check_output(["git", "http-backend"], input=body, env=variables | {"REMOTE_USER": "ci"})
        head, _, content = answer.partition(b"\r\n\r\n")
        start_response("200 OK", [tuple(line.split(": ", 1)) for line in head.decode().split("\r\n")])
        return [content]

    return application


def s3_environment(port):
    """An explicit endpoint and keys, so that no lookup of credentials leaves the machine."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
    }


class S3:
    """moto's server on loopback, with a log of requests and a way to make some fail."""

    def __init__(self, application):
        self._application = application
        self._turn = Lock()
        self.requests = []
        self.refuse = lambda method, path: None

    def __call__(self, environ, start_response):
        request = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        self.requests.append(request)
        if status := self.refuse(*request):
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            start_response(status, [("Content-Length", "0")])
            return []
        with self._turn:  # moto's own state is not safe between threads.
            return list(self._application(environ, start_response))

    def files(self, method):
        return [path for used, path in self.requests if used == method and ("/runs/" in path or "/attach" in path)]
