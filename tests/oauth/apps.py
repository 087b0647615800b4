"""An OAuth client, step by step, so that a test can change any one parameter."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.test import Client

CALLBACK = "https://app.example.com/callback"
VERIFIER = "synthetic-verifier-" + "0" * 30
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def register(**metadata):
    sent = {"redirect_uris": [CALLBACK], "client_name": "Example app"} | metadata
    return Client(headers={"host": "localhost"}).post("/oauth/register/", sent, content_type="application/json")


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def given(parameters):
    return {name: value for name, value in parameters.items() if value is not None}


class App:
    def __init__(self, site, url=None, **metadata):
        self.site, self.url = site, url or site.serve()
        self.headers = {"host": urlsplit(self.url).netloc}
        self.id = register(**metadata).json()["client_id"]

    def path(self, **changes):
        asked = {"client_id": self.id, "redirect_uri": CALLBACK, "response_type": "code", "state": "s 1"}
        asked |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "resource": f"{self.url}/mcp"}
        return f"/oauth/authorize/?{urlencode(given(asked | changes), doseq=True)}"

    def ask(self, user, **changes):
        return self.site.pages(user).get(self.path(**changes), headers=self.headers)

    def allow(self, user, agent="writer", decision="allow", **changes):
        form = {"agent": agent, "decision": decision}
        return self.site.pages(user).post(self.path(**changes), form, headers=self.headers)

    def code(self, user, agent="writer", **changes):
        return query_of(self.allow(user, agent, **changes)["Location"])["code"]

    def post(self, endpoint, **form):
        client = Client(headers=self.headers, enforce_csrf_checks=True)
        return client.post(f"/oauth/{endpoint}/", given({"client_id": self.id} | form))

    def redeem(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": CALLBACK}
        return self.post("token", **form | changes).json()

    def connect(self, user, agent="writer", **changes):
        return self.redeem(self.code(user, agent, **changes))

    def refresh(self, tokens, **changes):
        return self.post("token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes).json()

    def caller(self, tokens):
        return self.site.caller(key=tokens["access_token"], url=self.url)

    def statuses(self, tokens):
        """Of a call and then a listing, which are authenticated in different ways."""
        caller = self.caller(tokens)
        call = caller.post("tools/call", {"name": "echo", "arguments": {"text": "hello"}})
        return {call.status_code, caller.post("tools/list").status_code}
