"""What a parser found in a command or a query, for whoever must judge it. No decision rests on this."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Description:
    """A phrase such as "deletes from orders, with no WHERE". It may quote the agent's text."""

    text: str
    alarming: bool = False
