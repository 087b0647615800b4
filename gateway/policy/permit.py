"""The only value that a connection to a server accepts."""

from dataclasses import dataclass

from gateway.policy.values import JsonObject


@dataclass(frozen=True, slots=True)
class Permit:
    """One send. It is made from an allowing decision and the number of the audit entry that recorded it."""

    server: str
    remote_name: str
    pin: str
    arguments: JsonObject
    seq: int
    # Empty for a tool call.
    method: str = ""
