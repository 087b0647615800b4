"""The funds example, played by an MCP client: a transfer that races its screen, then one that waits for it."""

import asyncio
from dataclasses import dataclass

from mcp import Client
from mcp_types import CallToolResult

from gateway.demo.agents import connected
from gateway.policy.decisions import Allow, Deny, Reason
from gateway.policy.values import JsonObject
from gateway.runtime.state.replies import DECISION_KEY

AGENT = "treasurer"
PARTY = "Example Clear Ltd"
AMOUNT = 250_000
SLOW_SCREEN_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Played:
    """What the gateway answered."""

    screen: CallToolResult
    transfer: CallToolResult

    @property
    def decision(self) -> JsonObject:
        decision: JsonObject = (self.transfer.meta or {})[DECISION_KEY]
        return decision

    @property
    def screen_status(self) -> str:
        return "error" if self.screen.is_error else str(self.screen.structured_content["status"])

    @property
    def denied_for_its_order(self) -> bool:
        """A denial for any other reason would show nothing about the race."""
        outcome = (self.screen_status, self.decision["verdict"], self.decision["reason"])
        return outcome == ("clear", Deny.verdict, Reason.PRECONDITION_UNFINISHED)

    @property
    def permitted(self) -> bool:
        return self.decision["verdict"] == Allow.verdict and not self.transfer.is_error


async def play(url: str, key: str) -> tuple[Played, Played]:
    """The race, and the safe case."""
    async with connected(url, key) as client:
        return await _race(client), Played(await client.call_tool("screen_party", {"party": PARTY}), await _pay(client))


async def _race(client: Client) -> Played:
    started = asyncio.Event()

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        started.set()

    arguments = {"party": PARTY, "delay_seconds": SLOW_SCREEN_SECONDS}
    screen = asyncio.create_task(client.call_tool("screen_party", arguments, progress_callback=on_progress))
    # A screen that is refused never reports progress.
    screen.add_done_callback(lambda _: started.set())
    await started.wait()
    transfer = await _pay(client)
    return Played(await screen, transfer)


async def _pay(client: Client) -> CallToolResult:
    return await client.call_tool("transfer_funds", {"party": PARTY, "amount": AMOUNT})
