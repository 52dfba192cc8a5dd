"""Fakes of Microsoft Entra's token service and for GitHub's OIDC endpoint."""

import secrets
from base64 import urlsafe_b64encode

import jwt
from cryptography.hazmat.primitives import hashes

from tests.delivery.loopback import Reply, Service

TENANT = "11111111-2222-4333-8444-555555555555"
CLIENT = "66666666-7777-4888-8999-000000000000"
AUDIENCE = "api://AzureADTokenExchange"


def rejection(status, error, code, request=None):
    # It repeats the request, so that a client that prints the description is caught leaking.
    description = f"AADSTS{code}: Refused. {request.form if request else ''}"
    return Reply(status, {"error": error, "error_description": description, "error_codes": [code]})


class GitHub(Service):
    def __init__(self, tls):
        super().__init__(tls)
        self.request_token = secrets.token_urlsafe()
        self.key = jwt.Key.load(secrets.token_hex(32), "HS256")
        self.issued = []

    def issue(self, audience=AUDIENCE, subject="repo:shop/shop:ref:refs/heads/main"):
        self.issued.append(jwt.encode({"aud": audience, "sub": subject}, self.key))
        return self.issued[-1]

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {self.request_token}" or "api-version" not in request.query:
            return Reply(401)
        return Reply(200, {"value": self.issue(request.query.get("audience", "the default audience"))})


class Login(Service):
    def __init__(self, tls, github, certificate):
        super().__init__(tls)
        self.github = github
        self.certificate = certificate
        self.secret = f"{secrets.token_urlsafe()}~+&="
        self.graph_host = None
        self.lifetime = 3599
        self.issued = []
        self.valid = set()

    @property
    def token_endpoint(self):
        return f"https://{self.host}/{TENANT}/oauth2/v2.0/token"

    def answer(self, request):
        if not request.path.startswith(f"/{TENANT}/"):
            return rejection(400, "invalid_tenant", 90002)
        if (request.method, request.path) == ("GET", f"/{TENANT}/v2.0/.well-known/openid-configuration"):
            root = f"https://{self.host}/{TENANT}"
            endpoints = {"authorization_endpoint": f"{root}/oauth2/v2.0/authorize", "issuer": f"{root}/v2.0"}
            return Reply(200, {"token_endpoint": self.token_endpoint, **endpoints})
        if request.method != "POST" or f"https://{self.host}{request.path}" != self.token_endpoint:
            return Reply(404)
        if code := self._fault_in(request.form):
            return rejection(400 if code in (70003, 500011, 700016) else 401, "invalid_client", code, request)
        self.issued.append(secrets.token_urlsafe())
        self.valid.add(self.issued[-1])
        return Reply(200, {"token_type": "Bearer", "access_token": self.issued[-1], "expires_in": self.lifetime})

    def _fault_in(self, form):
        if form.get("grant_type") != "client_credentials":
            return 70003
        if form.get("client_id") != CLIENT:
            return 700016
        if form.get("scope") != f"https://{self.graph_host}/.default":
            return 500011
        if "client_secret" in form:
            return None if form["client_secret"] == self.secret else 7000215
        if form.get("client_assertion_type") != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer":
            return 7000218
        assertion = form["client_assertion"]
        header = jwt.get_unverified_header(assertion)
        return self._fault_in_federated(assertion) if header["alg"] == "HS256" else self._fault_in_signed(assertion)

    def _fault_in_federated(self, assertion):
        try:
            claims = jwt.decode(assertion, self.github.key, ["HS256"], audience=AUDIENCE)
        except jwt.InvalidTokenError:
            return 700212
        return None if claims["sub"].endswith("refs/heads/main") else 700213

    def _fault_in_signed(self, assertion):
        public = self.certificate.public
        try:
            key = jwt.Key.load(public.public_key(), "PS256")
            jwt.decode(assertion, key, ["PS256"], audience=self.token_endpoint, issuer=CLIENT)
        except jwt.InvalidTokenError:
            return 700027
        thumbprint = urlsafe_b64encode(public.fingerprint(hashes.SHA256())).decode().rstrip("=")
        return None if jwt.get_unverified_header(assertion)["x5t#S256"].rstrip("=") == thumbprint else 700027
