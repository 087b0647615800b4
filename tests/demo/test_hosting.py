import sys
from importlib.resources import files
from string import Template

import pytest
from mcp import Client, StdioServerParameters, stdio_client
from ruamel.yaml import YAML

from gateway.demo import hosting, tracker

POLICY = YAML(typ="safe", pure=True).load(files("gateway.demo").joinpath("policy.yaml").read_text())


@pytest.mark.anyio
@pytest.mark.parametrize("name", POLICY["servers"])
async def test_the_policy_starts_a_server_that_has_its_tools_and_needs_no_django(name, tmp_path):
    values = {"DEMO_PYTHON": sys.executable, "DEMO_STATE": tmp_path / "new folder"}
    command, *args = (Template(word).substitute(values) for word in POLICY["servers"][name]["command"])
    parameters = StdioServerParameters(command=command, args=args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    with (tmp_path / "imports").open("w") as imports:
        async with Client(stdio_client(parameters, errlog=imports)) as client:
            tools = (await client.list_tools()).tools
    registered = {key: tool["mode"] == "read" for key, tool in POLICY["tools"].items() if tool["server"] == name}
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == registered
    for tool in tools:
        assert tool.description and tool.output_schema
        assert all(parameter["description"] for parameter in tool.input_schema["properties"].values())
    imported = (tmp_path / "imports").read_text()
    assert "sqlite3" in imported and "django" not in imported


def test_a_state_file_that_is_not_a_database_is_refused_and_left_alone(tmp_path, monkeypatch, capsys):
    path = tmp_path / "notes.txt"
    path.write_text("not a database")
    monkeypatch.setattr(sys, "argv", ["tracker", "--state", str(path)])
    with pytest.raises(SystemExit, match="2"):
        hosting.serve(tracker.build, None)
    assert "Give --state another file" in capsys.readouterr().err
    assert path.read_text() == "not a database"
