"""What a person does to log in, with Django's test client."""

import base64
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.conf import settings
from django.test import Client
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.rig.site import PASSWORD


def visitor(**options):
    return Client(headers={"host": "localhost"}, **options)


def log_in(name="ada", password=PASSWORD, *, client=None, **more):
    """The client, with the answer to its password as `answer`."""
    client = client or visitor()
    client.answer = client.post("/login/", {"username": name, "password": password, **more})
    return client


def is_in(client):
    return client.get("/security/").status_code == 200


def code(secret, steps=0):
    """From another implementation than the one that checks it."""
    return TOTP(base64.b32decode(secret), 6, SHA1(), 30).generate(time.time() + 30 * steps).decode()


def offered_secret(page):
    return re.search(r'id="secret"[^>]*>(\w+)<', page.text)[1]


def recovery_codes(page):
    return re.findall(r"\d{4}-\d{4}-\d{4}", page.text)


def enrol(client):
    """The secret, and the recovery codes."""
    secret = offered_secret(client.get("/security/totp/"))
    return secret, recovery_codes(client.post("/security/totp/", {"code": code(secret)}, follow=True))


def socket_opens(site, client):
    url, name = site.serve(), settings.SESSION_COOKIE_NAME
    cookie = {"Cookie": f"{name}={client.cookies[name].value}"}
    try:
        with connect(f"ws{url[4:]}/ws/changes/", origin=url, additional_headers=cookie, proxy=None) as socket:
            return "changed" in socket.recv(30)
    except InvalidStatus:
        return False


def changes(site):
    """The actor and the change of each account entry that the test's own set-up did not make."""
    entries = site.entries(kind="account")
    return [(entry["actor"], entry["change"]) for entry in entries if entry["actor"] != "python"]
