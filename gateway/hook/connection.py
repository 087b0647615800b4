"""The hook's one request. It follows no redirect and uses no proxy, so the key goes only where GOVSITE_URL says."""

import json
import os
import re
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import SplitResult, urlsplit

from gateway.hook.events import Failure, Object

# A held answer is led by a blank line every 5 s, so a gateway that is silent for longer is not working.
SILENCE_SECONDS = 15
_LONGEST_REPLY = 64 << 20
_NEW_KEY = "`govsite keys create AGENT` makes one."


def post(route: str, body: Object) -> Object:
    url, key = _address(), _key()
    gateway = f"The gateway at {url.scheme}://{url.netloc}"
    path = url.path.rstrip("/").removesuffix("/mcp") + f"/api/hooks/{route}"
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json", "Accept": "application/json"}
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    try:
        with closing(connect(url.netloc, timeout=SILENCE_SECONDS)) as connection:
            connection.request("POST", path, json.dumps(body).encode(), headers)
            with connection.getresponse() as response:
                # The reply may reach the model, and a proxy's error page may quote the request.
                status, text = response.status, response.read(_LONGEST_REPLY).replace(key.encode(), b"[key]")
    except (OSError, HTTPException) as error:
        why = error if isinstance(error, OSError) else type(error).__name__
        raise Failure(
            f"{gateway} did not answer ({why}). Start it with `govsite serve`, or correct GOVSITE_URL."
        ) from None
    if status == 401:
        raise Failure(f"{gateway} refused the key, which is wrong, expired or revoked. {_NEW_KEY}")
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"error": str(said)}:
                raise Failure(f"{gateway} refused the request. {said[:500]}")
            case dict(reply) if status == 200:
                return reply
    raise Failure(f"{gateway} sent no usable reply (HTTP {status}). Check that GOVSITE_URL is its own address.")


def _address() -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(os.environ.get("GOVSITE_URL", "").strip())
        plain = not ("@" in url.netloc or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and plain:
            return url
    raise Failure("Set GOVSITE_URL to the gateway's address, such as http://127.0.0.1:8000, with no password or query.")


def _key() -> str:
    """The file comes first: whatever is in the client's environment is in its agent's too."""
    key, file = os.environ.get("GOVSITE_KEY", ""), os.environ.get("GOVSITE_KEY_FILE", "")
    # pathlib would slow every start.
    with suppress(FileNotFoundError), open(os.path.expanduser(file), errors="replace") as lines:  # noqa: PTH111, PTH123
        key = lines.read(1000)
    if not re.fullmatch(r"[!-~]+", key := key.strip()):
        raise Failure(f"Put the agent's key in {file or 'GOVSITE_KEY'}. {_NEW_KEY}")
    return key
