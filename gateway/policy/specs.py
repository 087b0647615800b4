"""A policy as it is written down. The policy file, the models and a stored snapshot all pass through these."""

from datetime import datetime
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from gateway.policy.credentials import Autonomy, Mode
from gateway.policy.fields import (
    Count,
    Flag,
    GroupName,
    Name,
    Names,
    PathText,
    PositiveDuration,
    ScopeName,
    Scopes,
    Spec,
    Text,
    Tier,
    ToolName,
)
from gateway.policy.values import JsonObject

# The server of the tools that the gateway serves itself.
GATEWAY_SERVER = "govsite"
# Stands where a secret was taken out of a server's settings and stored encrypted.
STORED = "<stored>"
DEFAULT_APPROVERS = "approvers"


class ServerSpec(Spec):
    command: tuple[Text, ...] = ()
    env: dict[Text, Text] = {}
    url: Text = ""
    headers: dict[Text, Text] = {}
    timeout: PositiveDuration = Field(default="60s")  # type: ignore[assignment]
    active: Flag = True

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("a server needs either a command or a url, and not both")
        if self.url and self.env:
            raise ValueError("env is for a server with a command. A server with a url takes headers")
        if self.command and self.headers:
            raise ValueError("headers are for a server with a url. A server with a command takes env")
        if self.url and (urlsplit(self.url).scheme not in ("http", "https") or not urlsplit(self.url).hostname):
            raise ValueError("url must start with http:// or https:// and name a host")
        return self


class ToolSpec(Spec):
    server: Name
    remote_name: Text = Field(default="", max_length=255)
    mode: Mode = Mode.WRITE
    tier: Tier = 3
    scopes: Scopes = ()
    argument_scopes: dict[PathText, ScopeName] = {}
    tags: Names = ()
    approvers: GroupName = DEFAULT_APPROVERS
    quorum: Count = 1
    expires: PositiveDuration = Field(default="24h")  # type: ignore[assignment]
    active: Flag = True


class AgentSpec(Spec):
    description: Text = ""
    autonomy: Autonomy = Autonomy.READ_ONLY
    clearance: Tier = 3
    scopes: Scopes = ()
    calls_per_minute: Count | None = None
    reset_after: PositiveDuration | None = None
    active: Flag = True


class Registry(Spec):
    """All that a policy file says."""

    servers: dict[Name, ServerSpec] = {}
    tools: dict[ToolName, ToolSpec] = {}
    agents: dict[Name, AgentSpec] = {}


class PinSpec(Spec):
    """A tool's accepted definition, and whether its server still serves just that."""

    definition: JsonObject
    status: Literal["pinned", "changed", "missing"] = "pinned"


class KeySpec(Spec):
    agent: Name
    digest: str
    launcher: bool = False
    expires_at: datetime | None = None


class Snapshot(Registry):
    """One policy version: the registry, and what the host adds to it. Each section maps names to values."""

    pins: dict[str, PinSpec] = {}
    secrets: dict[str, str] = {}
    keys: dict[str, KeySpec] = {}
    groups: dict[str, tuple[str, ...]] = {}
