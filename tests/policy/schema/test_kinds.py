"""What a tool's arguments seem to hold."""

import pytest

from gateway.policy.cel.syntax import Node
from gateway.policy.schema.kinds import Kinds, kinds_of

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}
OPTIONAL = {"anyOf": [TEXT, {"type": "null"}]}


def tool(name, description="", **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


@pytest.mark.parametrize(
    ("definition", "kinds"),
    [
        (tool("run_command", command=TEXT, workdir=OPTIONAL), Kinds(command="command", working_folder="workdir")),
        (
            tool("editor", "Run an editor command", command=TEXT | {"enum": ["view"]}, path=TEXT, file_text=TEXT),
            Kinds(paths=("path",), content="file_text"),
        ),
        (tool("ask", "Query the PostgreSQL database", query=TEXT), Kinds(query="query", dialect="postgres")),
        (tool("ask", "For MySQL or SQLite", sql=TEXT), Kinds(query="sql")),
        (tool("search", "Search issues, and select some", query=TEXT), Kinds()),
        (tool("move_file", source=TEXT, destination=TEXT), Kinds(paths=("source", "destination"))),
        (tool("transfer", "Move money", source=TEXT, destination=TEXT), Kinds()),
        (tool("git_add", repo_path=TEXT, files=TEXTS), Kinds(paths=("repo_path", "files"))),
        (tool("send", to=TEXTS, cc=OPTIONAL, content=TEXT), Kinds(recipients=("to", "cc"))),
        ({}, Kinds()),
    ],
)
def test_arguments_are_recognised_by_their_names_and_the_tools_words(definition, kinds):
    assert kinds_of(definition) == kinds


def test_what_read_when_judges_outweighs_the_names():
    text = Node("select", "text", (Node("variable", "args"),))
    judged = Node("call", "sql_reads", (text, Node("constant", value="mysql")))
    assert kinds_of(tool("ask", "SQLite", sql=TEXT, text=TEXT), judged) == Kinds(query="text", dialect="mysql")
