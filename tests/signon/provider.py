"""A real OpenID provider on loopback, which knows its client and wants a nonce."""

import json
import re
import warnings
from functools import cache
from urllib.parse import urlsplit

import httpx2
import pytest
from joserfc.jwk import RSAKey

from govsite.settings import sign_on
from tests.signon.people import visitor

# The provider calls Authlib in ways that it has deprecated.
NOISY = pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning", "ignore:get_jwt_config")


class Provider:
    def __init__(self, server):
        self.app, self.url = server.app, f"http://localhost:{server.server_port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, verify=False)
        # What to put over the JSON that a path answers, as a faulty provider would.
        self.faults = {}
        self.app.after_request(self._spoil)

    def _spoil(self, response):
        import flask

        if fault := self.faults.get(flask.request.path):
            return flask.jsonify(fault(response.json))
        # Its pages link to a stylesheet on the internet.
        response.data = re.sub(rb"<link[^>]*>", b"", response.data)
        return response

    def configure(self, settings, site_url="http://localhost", **variables):
        """Registers a client, and reads the settings from the environment as a start would."""
        client = self.http.post("/oauth2/clients", json={"redirect_uris": [f"{site_url}/login/sso/callback/"]}).json()
        usual = {
            "ISSUER": self.url,
            "CLIENT_ID": client["client_id"],
            "CLIENT_SECRET": client["client_secret"],
            "GROUPS": '{"platform": "approvers", "finance": ["payers", "approvers"]}',
            "AUDITORS": "compliance",
            "ADMINS": "operators",
        }
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (usual | variables).items():
                patch.setenv(f"GOVSITE_OIDC_{name}", value)
            settings.GOVSITE_OIDC = sign_on._provider()

    def set(self, subject, *groups, **claims):
        claims = {"preferred_username": "grace", "email": "grace@example.com", "groups": groups} | claims
        self.http.put(f"/users/{subject}", json=claims).raise_for_status()

    def callback(self, address, **form):
        """Where the provider sends the browser back to."""
        answer = self.http.post(address, data=form)
        assert answer.is_redirect, answer.text
        back = urlsplit(answer.headers["location"])
        return f"{back.path}?{back.query}"

    def log_in(self, *groups, subject="s-1", onward="", **claims):
        """A client that has been to the provider and back, with the last answer as `answer`."""
        self.set(subject, *groups, **claims)
        client = visitor()
        client.answer = client.get("/login/sso/", {"next": onward})
        if client.answer.status_code == 302:
            client.answer = client.get(self.callback(client.answer.url, sub=subject))
        return client


@pytest.fixture(scope="module")
def running_provider():
    with warnings.catch_warnings(record=True):
        from oidc_provider_mock import run_server_in_thread
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        # For each token, the provider would load its own key again and test its primes.
        loaded = cache(lambda text, load=RSAKey.import_key: load(json.loads(text)))
        patch.setattr(RSAKey, "import_key", lambda key, _parameters=None: loaded(json.dumps(key)))
        with run_server_in_thread(require_client_registration=True, require_nonce=True) as server:
            provider = Provider(server)
            with provider.http:
                yield provider


@pytest.fixture
def provider(running_provider, site, settings):
    running_provider.faults.clear()
    running_provider.configure(settings)
    return running_provider
