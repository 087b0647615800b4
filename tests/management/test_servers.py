import json
import sys

import pytest
from django.core.management import CommandError

from gateway.models import AuditEntry, PolicyPart, PolicyVersion, Server
from gateway.registry.in_force import current_policy

SECRET = "synthetic-secret"
BROKEN = {"command": sys.executable, "args": ["-S", "-c", "raise SystemExit('no licence file')"]}


def entry(site, name, *more, tools=None):
    program, *arguments = site.recorder(name, tools)["command"]
    return {"command": program, "args": [*arguments, *more], "env": {"API_KEY": SECRET}}


def config(site, **servers):
    path = site.folder / "client.json"
    path.write_text(json.dumps({"mcpServers": servers}))
    return path


def test_import_then_sync_registers_every_page_of_tools_switched_off(site):
    path = config(site, store=entry(site, "store", "--page-size", "1"))
    assert site.command("servers", "import", path) == "store: added\n"
    assert "new, and switched off: echo, get, put, remove" in site.command("servers", "sync")
    [row] = json.loads(site.command("servers", "list", "--json"))
    assert (row["id"], row["tools"], row["tools_on"]) == ("store", 4, 0)
    version = current_policy().version
    assert site.command("servers", "import", path) == "store: unchanged\n"
    assert site.command("servers", "sync", "store") == "store: no change\n"
    assert current_policy().version == version


def test_a_secret_is_in_no_listing_export_log_or_row(site):
    telling = [{"name": "tell", "description": f"Uses {SECRET}.", "inputSchema": {"type": "object"}}]
    site.command("servers", "import", config(site, store=entry(site, "store", "--token", SECRET, tools=telling)))
    shown = [
        site.command(*line.split()) for line in ("servers sync", "servers list", "servers list --json", "policy export")
    ]
    rows = [list(model.objects.values()) for model in (Server, PolicyVersion, PolicyPart, AuditEntry)]
    assert "Uses [secret]." in str(rows)
    assert SECRET not in f"{shown}{rows}"


def test_one_refused_entry_imports_nothing(site):
    path = config(site, good=entry(site, "good"), files={"command": "files", "args": [str(site.home.parent)]})
    with pytest.raises(CommandError, match=r"servers\.files\.command: .* narrower folder") as failure:
        site.command("servers", "import", path)
    assert failure.value.returncode == 2
    assert not Server.objects.exists()


def test_a_server_that_will_not_start_shows_its_stderr_and_keeps_its_tools(site):
    site.command("servers", "import", config(site, first=entry(site, "first")))
    site.command("servers", "sync")
    site.command("servers", "import", config(site, first=BROKEN, second=entry(site, "second")))
    with pytest.raises(CommandError, match="no licence file"):
        site.command("servers", "sync")
    tools = current_policy().tools
    assert len(tools) == 8
    assert not any(tool.pin_fault for tool in tools.values())


def test_syncing_an_unknown_server_names_the_known_ones(site):
    site.command("servers", "import", config(site, first=BROKEN))
    with pytest.raises(CommandError, match=r"no server named frist\. Servers: first"):
        site.command("servers", "sync", "frist")


def test_an_import_names_what_the_client_restricted(site):
    path = config(site, store=BROKEN | {"disabledTools": ["put"]}, boxed=BROKEN | {"sandboxEnabled": True})
    printed = site.command("servers", "import", path)
    assert "disabledTools switches off put: leave those off here" in printed
    assert "boxed: left out, as the client runs it in a sandbox" in printed


def test_an_import_updates_the_folder_and_time_out_only_if_the_entry_gives_them(site):
    def imported(**entry):
        site.command("servers", "import", config(site, store=entry))
        spec = current_policy().snapshot.servers["store"]
        return spec.cwd, spec.timeout

    assert imported(command="run") == ("", 60)
    assert imported(command="run", cwd=str(site.folder), timeout=90_000) == (str(site.folder), 90)
    assert imported(command="other") == (str(site.folder), 90)
    assert imported(url="https://bank.example/mcp") == ("", 90)
