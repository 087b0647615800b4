"""The system's Firefox, driven by WebDriver BiDi. Playwright cannot drive Debian's, which has no geckodriver."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

from websockets.sync.client import connect

from tests.rig.programs import program
from tests.rig.serving import eventually

SECONDS = 30
# Firefox is to fetch and report nothing by itself.
QUIET = {
    **dict.fromkeys(
        (
            "app.normandy.enabled",
            "browser.newtabpage.enabled",
            "browser.region.update.enabled",
            "browser.safebrowsing.blockedURIs.enabled",
            "browser.safebrowsing.downloads.enabled",
            "browser.safebrowsing.malware.enabled",
            "browser.safebrowsing.phishing.enabled",
            "browser.search.update",
            "browser.topsites.contile.enabled",
            "datareporting.healthreport.uploadEnabled",
            "datareporting.policy.dataSubmissionEnabled",
            "datareporting.usage.uploadEnabled",
            "dom.push.connection.enabled",
            "extensions.blocklist.enabled",
            "extensions.getAddons.cache.enabled",
            "extensions.systemAddon.update.enabled",
            "extensions.update.enabled",
            "media.gmp-manager.updateEnabled",
            "network.captive-portal-service.enabled",
            "network.connectivity-service.enabled",
            "signon.rememberSignons",
            "toolkit.telemetry.unified",
        ),
        False,
    ),
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.startup.homepage_override.mstone": "ignore",
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "telemetry.fog.test.localhost_port": -1,
}
# The second lets a release take `services.settings.server`.
ENVIRONMENT = {"MOZ_CRASHREPORTER_DISABLE": "1", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}

_MIDDLE = """(element) => {
    element.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = element.getBoundingClientRect();
    const middle = [Math.round(x + width / 2), Math.round(y + height / 2)];
    return document.readyState === "complete" && element.contains(document.elementFromPoint(...middle)) && middle;
}"""


class Refusal(Exception):
    """Firefox's answer to a command that it could not carry out."""


class Tab:
    """Elements are named by CSS selectors, and waited for. `errors` has the pages' script errors."""

    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, count(), []
        self._send("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def ask(self, selector, function):
        """What a function gives for the element. None if there is no such element, or the page is being left."""
        found = f"document.querySelector({json.dumps(selector)})"
        script = f"JSON.stringify({found} && ({function})({found}))"
        with suppress(Refusal):
            answer = self._send(
                "script.evaluate", expression=script, target={"context": self._context}, awaitPromise=False
            )
            assert answer["type"] == "success", answer
            return json.loads(answer["result"]["value"])
        return None

    def shows(self, selector, text):
        eventually(lambda: text in (self.ask(selector, "(element) => element.innerText") or ""), SECONDS)

    def click(self, selector):
        x, y = eventually(lambda: self.ask(selector, _MIDDLE), SECONDS)
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def type(self, selector, text):
        self.click(selector)
        self._perform("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._context, actions=[source])

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": (number := next(self._ids)), "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv(timeout=2 * SECONDS))).get("id") != number:
            if answer["params"].get("type") == "javascript":
                self.errors.append(answer["params"]["text"])
        if answer["type"] == "error":
            raise Refusal(f"{method}: {answer['message']}")
        return answer["result"]


@contextmanager
def firefox(folder):
    path, profile = program("firefox-esr", "firefox"), folder / "firefox"
    profile.mkdir()
    (profile / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(QUIET[name])});\n' for name in QUIET))
    command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0", "about:blank"]
    listening = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(command, env=os.environ | ENVIRONMENT | {"HOME": str(profile)}) as process:
        try:
            eventually(
                lambda: process.poll() is not None or (listening.exists() and listening.read_text()), 2 * SECONDS
            )
            address = json.loads(listening.read_text())
            with connect(f"ws://127.0.0.1:{address['ws_port']}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
