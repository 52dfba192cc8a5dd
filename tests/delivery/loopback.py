"""HTTPS servers on loopback that record every request and can be told to misbehave."""

import ipaddress
import json
import socket
import ssl
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

PEM = serialization.Encoding.PEM
DROP = "drop the connection"
HANG = "answer only when the test is over"


class Certificate:
    def __init__(self):
        self.key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "testledger tests")])
        now = datetime.now(UTC)
        self.public = (
            x509.CertificateBuilder(name, name, self.key.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
            .sign(self.key, hashes.SHA256())
        )
        self.public_pem = self.public.public_bytes(PEM)

    def key_pem(self, password=None):
        lock = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
        return self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock)


@dataclass
class Request:
    method: str
    path: str  # As sent, still encoded.
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Reply:
    status: int
    body: object = None  # Text is sent as HTML, anything else as JSON.
    headers: dict = field(default_factory=dict)


@dataclass
class Fault:
    method: str
    part: str
    reply: object
    times: int
    skip: int
    carried_out: bool


class Service:
    """Subclasses implement `answer`. Each has a port, and so a host, of its own."""

    def __init__(self, tls: ssl.SSLContext):
        self.requests = []
        self.faults = []
        self.over = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.service, self._server.tls = self, tls
        self.host = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def answer(self, request):
        return Reply(404)

    def inject(self, method, part, reply, *, times=1, skip=0, carried_out=False):
        """Give `reply` (or call it) for requests whose path holds `part`; with `carried_out`, after doing the work."""
        self.faults.append(Fault(method, part, reply, times, skip, carried_out))

    def seen(self, method, part=""):
        return [request for request in self.requests if request.method == method and part in request.path]

    def handle(self, request):
        self.requests.append(request)
        for fault in self.faults:
            if fault.times and fault.method == request.method and fault.part in request.path:
                if fault.skip:
                    fault.skip -= 1
                    continue
                fault.times -= 1
                if fault.carried_out:
                    self.answer(request)
                return fault.reply(request) if callable(fault.reply) else fault.reply
        return self.answer(request)

    def close(self):
        self.over.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    def server_bind(self):
        # The standard one looks its own name up.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def finish_request(self, request, address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            with self.tls.wrap_socket(request, server_side=True) as secured:
                super().finish_request(secured, address)
        except ssl.SSLError, ConnectionError:
            pass  # The client left, or does not trust us.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.service.handle(Request(self.command, path, dict(parse_qsl(query)), self.headers, body))
        if reply is HANG:
            self.server.service.over.wait(30)
        if reply in (DROP, HANG):
            self.close_connection = True
            return
        is_text = isinstance(reply.body, str)
        content = b"" if reply.body is None else (reply.body if is_text else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "text/html" if is_text else "application/json", "Content-Length": len(content)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass
