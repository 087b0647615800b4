"""An example handbook of Markdown files with synthetic text, as an MCP server on stdio."""

from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from gateway.demo.hosting import OVERWRITES, READS, State, serve

ON_CALL_PATH = "/handbook/rules/on-call.md"
ON_CALL = """\
# On call

One engineer is on call each week, from Monday at 09:00.

- Answer a page within 15 minutes.
- Tell a lead of any outage.
- Write up each outage within two days.

Swap a week by asking in the team channel.
"""
SEED = [
    "CREATE TABLE pages (path TEXT PRIMARY KEY, content TEXT NOT NULL)",
    f"INSERT INTO pages VALUES ('{ON_CALL_PATH}', '{ON_CALL}')",
]

PagePath = Annotated[str, Field(pattern=r"^/handbook(/[a-z0-9-]+)+\.md$", description=f"Such as {ON_CALL_PATH}.")]


class Handbook:
    """Each method is a tool, and its docstring is what a model reads."""

    def __init__(self, path: Path) -> None:
        self._state = State(path, SEED)

    def read_page(self, path: PagePath) -> str:
        """Read one file of the handbook. An unknown path is an error, which names the files that there are."""
        with self._state.reading() as database:
            pages: dict[str, str] = dict(database.execute("SELECT path, content FROM pages ORDER BY path"))
        if path not in pages:
            raise ToolError(f"There is no file {path}. The handbook has: {', '.join(pages)}.")
        return pages[path]

    def write_page(self, path: PagePath, content: Annotated[str, Field(description="All of the file's text.")]) -> str:
        """Make a file of the handbook, or replace all of its text. Drafts belong under /handbook/drafts."""
        with self._state.writing() as database:
            database.execute("REPLACE INTO pages VALUES (?, ?)", (path, content))
        return f"Wrote {path}."


def build(path: Path) -> MCPServer:
    handbook, server = Handbook(path), MCPServer("handbook", version="1", log_level="WARNING")
    server.add_tool(handbook.read_page, title="Read a page", annotations=READS)
    server.add_tool(handbook.write_page, title="Write a page", annotations=OVERWRITES)
    return server


if __name__ == "__main__":
    serve(build, __doc__)
