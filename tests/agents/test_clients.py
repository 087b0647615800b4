"""Each coding client, set up with nothing but what `govsite init` prints for its own config file."""

import json
import re

import pytest

from tests.agents.approver import NAME, Approver
from tests.agents.clients import claude_code, codex, codex_scripts, gemini, opencode
from tests.agents.models.scripted import DONE, scripted
from tests.agents.store import QUIET_PUT, RECEIPT

pytestmark = [pytest.mark.agents, pytest.mark.timeout(600)]

# Some clients give up after a minute, unless the reply has begun or their entry says otherwise. Codex is not one.
OVER_A_MINUTE = 65


def paste_what_init_prints(site, sandbox, client, file, transport):
    program, *arguments = site.recorder(tools=[QUIET_PUT])["command"]
    config = sandbox.write(file, client.config_for("store", program, arguments))
    options = ["--agent", "coder", "--user", NAME, "--policy", site.folder / "policy.yaml", "--recommended", "--yes"]
    done = site.run("init", config, *options, input="", env={"HOME": str(sandbox.home)})
    assert done.returncode == 0, done.stderr
    # Each block stands between a line that ends with a colon and an empty line.
    (_, http), (_, stdio), *others = re.findall(r"^([^\n]*):\n(.*?)\n\n", done.stdout, re.M | re.S)
    config.write_text({"http": http, "stdio": stdio}[transport], encoding="utf-8")
    for heading, settings in others:
        sandbox.write(heading.partition("add this to ")[2].removeprefix("~/"), settings)


@pytest.mark.parametrize(
    ("client", "file", "transport", "seconds"),
    [
        pytest.param(codex, codex.CONFIG, "http", 12, id="codex", marks=pytest.mark.slow),
        pytest.param(codex, codex.CONFIG, "stdio", 12, id="codex-stdio"),
        pytest.param(codex_scripts, codex.CONFIG, "http", 12, id="codex-scripts"),
        pytest.param(gemini, gemini.CONFIG, "http", OVER_A_MINUTE, id="gemini"),
        pytest.param(gemini, gemini.CONFIG, "stdio", 12, id="gemini-stdio"),
        pytest.param(opencode, opencode.CONFIG, "http", OVER_A_MINUTE, id="opencode"),
        pytest.param(opencode, opencode.CONFIG, "stdio", 12, id="opencode-stdio"),
        pytest.param(claude_code, claude_code.CONFIG, "http", OVER_A_MINUTE, id="claude-code"),
        pytest.param(claude_code, claude_code.CONFIG, "stdio", 12, id="claude-code-stdio"),
        pytest.param(claude_code, "../project/.mcp.json", "http", 12, id="claude-code-project"),
    ],
)
def test_a_client_reads_waits_for_a_write_and_tells_its_model_what_the_approver_did(
    site, sandbox, client, file, transport, seconds
):
    paste_what_init_prints(site, sandbox, client, file, transport)
    reading, edit = {"greeting": "good morning"}, {"key": "colour", "value": "ultramarine"}
    writes = [{"key": "size", "value": "large"}, {"key": "price", "value": "nine"}, {"key": "colour", "value": "red"}]
    script = [*client.LOOK_UP, client.mcp_call("echo", reading), *(client.mcp_call("put", write) for write in writes)]

    with scripted(client.API, script) as model:
        command, env = client.launch(sandbox, model)
        with sandbox.start(command, env=env, ports={8000: site.spawn().url, model.server_port: model.url}) as program:
            approver = Approver(site, program)
            approver.approve(after=seconds)
            approver.reject(note="Prices are frozen")
            approver.approve(edit=edit, note="Red is sold out")
            assert DONE in program.finish()

    assert [tuple(call.values()) for call in site.received()] == [("echo", reading), ("put", writes[0]), ("put", edit)]
    assert len(model.turns) == len(script) + 1
    assert QUIET_PUT["description"] in json.dumps(model.turns[-1])
    read, held, rejected, edited = model.results[-4:]
    assert "good morning" in read
    assert RECEIPT in held
    assert "Prices are frozen" in rejected and RECEIPT not in rejected
    assert [text for text in (RECEIPT, "ultramarine", "Red is sold out") if text not in edited] == []
