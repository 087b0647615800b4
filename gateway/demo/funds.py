"""An example system that screens parties and moves money, with synthetic data, as an MCP server on stdio.

It sends any transfer that it is given. Only the gateway's policy ties a transfer to a screen.
"""

from pathlib import Path
from sqlite3 import Connection, Row
from typing import Annotated, Literal

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

from gateway.demo.hosting import ADDS, READS, State, serve

SEED = [
    "CREATE TABLE parties (party TEXT PRIMARY KEY, status TEXT, later_status TEXT, list_version TEXT)",
    "CREATE TABLE transfers (transfer_id INTEGER PRIMARY KEY, party TEXT, amount REAL)",
    """INSERT INTO parties VALUES
        ('Example Clear Ltd', 'clear', 'clear', '2026-12-01'),
        ('Example Second Clear Ltd', 'clear', 'clear', '2026-12-01'),
        ('Example Listed Ltd', 'hit', 'hit', '2026-12-01'),
        ('Example Pending Ltd', 'pending', 'pending', '2026-12-01'),
        ('Example Newly Listed Ltd', 'clear', 'hit', '2026-12-01'),
        ('Example Old List Ltd', 'clear', 'clear', '2026-06-01')""",
]

Party = Annotated[str, Field(description="The party's exact name, such as Example Clear Ltd.")]


class Screen(BaseModel):
    party: str
    status: Literal["clear", "hit", "pending"]
    list_version: str = Field(description="The version of the synthetic SDN list that was searched.")


class Transfer(BaseModel):
    transfer_id: int
    party: str
    amount: float


class Funds:
    """Each method is a tool, and its docstring is what a model reads."""

    def __init__(self, path: Path) -> None:
        self._state = State(path, SEED)

    async def screen_party(
        self,
        party: Party,
        context: Context,
        delay_seconds: Annotated[
            float, Field(description="Makes the screen take this long, as a real one may.", ge=0, le=30)
        ] = 0,
    ) -> Screen:
        """Screen a party against the sanctions list. An unknown party is an error that lists the parties."""
        await context.report_progress(0, message="The screen has started.")
        await anyio.sleep(delay_seconds)
        with self._state.writing() as database:
            screen = Screen(**_party(database, party))
            database.execute("UPDATE parties SET status = later_status WHERE party = ?", (party,))
        return screen

    def transfer_funds(
        self, party: Party, amount: Annotated[float, Field(description="In US dollars.", gt=0, strict=True)]
    ) -> Transfer:
        """Pay a party, which cannot be taken back. An unknown party is an error that lists the parties."""
        with self._state.writing() as database:
            _party(database, party)
            sent = database.execute("INSERT INTO transfers (party, amount) VALUES (?, ?) RETURNING *", (party, amount))
            return Transfer(**sent.fetchone())


def _party(database: Connection, party: str) -> Row:
    row: Row | None = database.execute("SELECT * FROM parties WHERE party = ?", (party,)).fetchone()
    if row is None:
        known = ", ".join(name for (name,) in database.execute("SELECT party FROM parties ORDER BY rowid"))
        raise ToolError(f"There is no party {party!r}. Names match exactly. The parties are {known}.")
    return row


def build(path: Path) -> MCPServer:
    funds, server = Funds(path), MCPServer("funds", version="1", log_level="WARNING")
    server.add_tool(funds.screen_party, title="Screen a party", annotations=READS)
    server.add_tool(funds.transfer_funds, title="Transfer funds", annotations=ADDS)
    return server


if __name__ == "__main__":
    serve(build, __doc__)
