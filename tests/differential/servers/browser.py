"""Playwright's server, with the system's Chromium."""

from tests.differential.isolation import SITE
from tests.differential.server import Server, call, from_npm
from tests.rig.browser import BROWSERS
from tests.rig.programs import program

_PAGE = """<!doctype html>
<title>Bestellung 注文</title>
<link rel="icon" href="data:,">
<h1>Grüße</h1>
<label>Name <input id="name"></label>
<label>Colour <select id="colour"><option>red<option>grün</select></label>
<button id="send" onclick="document.querySelector('h1').textContent = 'Danke'; console.info('sent')">Send</button>
"""


def _command(folder):
    # The namespace's user is root, as whom Chromium's sandbox does not start.
    options = ["--headless", "--isolated", "--no-sandbox", "--executable-path", program(*BROWSERS)]
    return [from_npm("playwright-mcp"), *options, "--timeout-action", "30000", "--timeout-settle", "0"]


PLAYWRIGHT = Server(
    command=_command,
    files={"order.html": _PAGE},
    varying=[r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z"],
    steps=lambda folder: [
        call("browser_navigate", "注文", url=f"{SITE}/order.html?city=München"),
        call("browser_resize", "setViewportSize", width=400, height=300),
        call("browser_take_screenshot", "image/png"),
        call("browser_take_screenshot", "image/jpeg", type="jpeg", target="h1", scale="device"),
        call("browser_snapshot", "Grüße"),
        call("browser_type", "Zoë", target="#name", text="Zoë 世界"),
        call("browser_select_option", "grün", target="#colour", values=["grün"]),
        call("browser_click", "click", target="#send"),
        call("browser_snapshot", "Danke"),
        call("browser_console_messages", "sent"),
        call("browser_network_requests", "static"),
        call("browser_emulate_media", "emulateMedia", colorScheme="dark", media=None),
        call("browser_evaluate", "ßßß", function="() => 'ß'.repeat(200000)"),
        call("browser_evaluate", "broken", function="() => { throw new Error('broken') }"),
        call("browser_click", "not found", target="e999"),
        call("browser_tabs", "注文", action="list"),
        call("browser_close", "close"),
    ],
)
