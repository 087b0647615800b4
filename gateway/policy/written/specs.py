"""A policy as it is written down. The policy file, the models and a stored snapshot all pass through these."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StrictBool, StrictFloat, StrictInt, model_validator

from gateway.policy.controls.credentials import Autonomy, Mode
from gateway.policy.values import JsonObject
from gateway.policy.written.fields import (
    Amount,
    Count,
    Duration,
    Flag,
    Folder,
    GroupName,
    GroupNames,
    Identifier,
    Name,
    Names,
    PathText,
    Pointers,
    PositiveDuration,
    ScopeName,
    Scopes,
    Section,
    ServerSelectors,
    Sha256,
    Source,
    Spec,
    Text,
    Tier,
    ToolName,
    ToolSelectors,
)
from gateway.policy.written.globs import is_glob, selects


class GuardSpec(Spec):
    """It covers the tools that it names, those of its servers and those with any of its tags, or else all."""

    tools: ToolSelectors = ()
    servers: ServerSelectors = ()
    tags: Names = ()
    agents: Names = ()
    active: Flag = True

    def covers_tool(self, name: str, tags: tuple[str, ...], server: str = "") -> bool:
        if not (self.tools or self.servers or self.tags):
            return True
        return selects(self.tools, name) or selects(self.servers, server) or any(tag in self.tags for tag in tags)

    @property
    def selection(self) -> tuple[tuple[str, ...], ...]:
        """Guards that agree in this cover the same tools."""
        return self.tools, self.servers, self.tags

    @property
    def open_selectors(self) -> list[tuple[str, str]]:
        """Each glob and server, with its field. They take in tools that nobody has named or tagged."""
        return [*(("tools", each) for each in self.tools if is_glob(each)), *(("servers", s) for s in self.servers)]

    def covers_agent(self, name: str) -> bool:
        return not self.agents or name in self.agents


class RuleSpec(GuardSpec):
    when: Source = "true"
    then: Literal["allow", "ask", "deny"]
    message: Text = ""
    approvers: GroupName | None = None
    quorum: Count | None = None

    @property
    def names_approvers(self) -> bool:
        return bool(self.approvers or self.quorum)

    @model_validator(mode="after")
    def _only_to_ask(self) -> Self:
        if self.names_approvers and self.then != "ask":
            raise ValueError(f"approvers and quorum go only with `then: ask`, and this rule has `then: {self.then}`")
        if self.approvers == REQUESTER and (self.quorum or 1) > 1:
            raise ValueError(f"{REQUESTER} is one person. Remove the quorum, or name a group")
        return self


class PreconditionSpec(GuardSpec):
    after: ToolName
    # This call's argument: the earlier call's.
    match: dict[PathText, PathText] = {}
    within: PositiveDuration | None = None
    require: dict[Name, Source] = {}
    cite: Text = ""


class BudgetSpec(GuardSpec):
    per: Source = "agent"
    cost: Source = "1"
    limit: Amount
    window: PositiveDuration | None = None
    over: Literal["deny", "ask"] = "deny"
    enforce_when: Source = "true"

    @property
    def per_expression(self) -> str | None:
        return None if self.per in ("agent", "run", "person") else self.per


# The server of the tools that the gateway serves itself.
GATEWAY_SERVER = "govsite"
# Stands where a secret was taken out of a server's settings and stored encrypted.
STORED = "<stored>"
# Where a person's own token goes, in a header or a variable of a server with `credentials: person`.
TOKEN = "<token>"
DEFAULT_APPROVERS = "approvers"
# In place of an approver group: the person in whose name the call is made.
REQUESTER = "@requester"
ALL_AGENTS = "agents"
# In seconds. A server's `timeout` takes the place of either if it is longer.
DEFAULT_START_TIMEOUT = 180.0
DEFAULT_MAX_TIMEOUT = 1800.0


class MaskSpec(Spec):
    fields: tuple[Text, ...] = ()
    patterns: tuple[Text, ...] = ()


class ResourcesSpec(Spec):
    """What governs all of a server's resources, or all of its prompts."""

    scopes: Scopes = ()
    tier: Tier = 3
    labels: Names = ()
    mask: MaskSpec | None = None


def _tool_keys(written: JsonObject) -> JsonObject:
    """Only the keys that were written, each in its canonical form."""
    if own := sorted(written.keys() & {"server", "remote_name"}):
        raise ValueError(f"{own[0]} says which tool is meant, so write it on each tool")
    tool = ToolSpec.model_validate({**written, "server": GATEWAY_SERVER})
    return tool.model_dump(mode="json", include=set(written))


class ServerSpec(Spec):
    command: tuple[Text, ...] = ()
    cwd: Folder = ""
    env: dict[Text, Text] = {}
    pinned_files: dict[Text, Sha256] = {}
    url: Text = Field(default="", max_length=2000)
    headers: dict[Text, Text] = {}
    client: Name | Literal[""] = ""
    timeout: PositiveDuration = Field(default="60s")  # type: ignore[assignment]
    start_timeout: PositiveDuration | None = None
    max_timeout: PositiveDuration | None = None
    separate: Literal["agent", "person", "run"] | None = None
    credentials: Literal["person"] | None = None
    # It stands in for a person's token while the server's tools are listed, and is in no call.
    listing_token: Text = ""
    # What a tool starts from, in a file or when it is discovered. A `ToolSpec` already holds what it took.
    defaults: Annotated[JsonObject, AfterValidator(_tool_keys)] = {}
    resources: ResourcesSpec | None = None
    prompts: ResourcesSpec | None = None
    active: Flag = True

    def new_tool(self, server: str, **proposed: object) -> "ToolSpec":
        """The defaults take the place of what is proposed, and never switch the tool on."""
        return ToolSpec.model_validate({**proposed, **self.defaults, "server": server, "active": False})

    @property
    def is_upstream(self) -> bool:
        """Whether the gateway connects to it."""
        return self.active and not self.client

    @property
    def token_places(self) -> dict[str, str]:
        """The headers or variables that take a person's token. With none, people sign in by OAuth."""
        settings = self.env | self.headers if self.credentials else {}
        return {name: value for name, value in settings.items() if TOKEN in value}

    @property
    def longest_start(self) -> float:
        return self.start_timeout or max(self.timeout, DEFAULT_START_TIMEOUT)

    @property
    def longest_call(self) -> float:
        """For a call that keeps reporting progress."""
        return self.max_timeout or max(self.timeout, DEFAULT_MAX_TIMEOUT)

    @property
    def resource_specs(self) -> dict[str, ResourcesSpec]:
        return {
            kind: settings for kind, settings in (("resources", self.resources), ("prompts", self.prompts)) if settings
        }

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if self.client:
            unused = ("command", "url", "cwd", "env", "pinned_files", "headers", "separate", "resources", "prompts")
            if given := [key for key in unused if getattr(self, key)]:
                raise ValueError(f"a client runs its own tools, so its server takes no {given[0]}")
        elif bool(self.command) == bool(self.url):
            raise ValueError("a server needs either a command or a url, and not both")
        if self.url and self.env:
            raise ValueError("env is for a server with a command. A server with a url takes headers")
        if self.url and self.cwd:
            raise ValueError("cwd is for a server with a command")
        if self.command and self.headers:
            raise ValueError("headers are for a server with a url. A server with a command takes env")
        if self.url and (urlsplit(self.url).scheme not in ("http", "https") or not urlsplit(self.url).hostname):
            raise ValueError("url must start with http:// or https:// and name a host")
        return self

    @model_validator(mode="after")
    def _own_credentials(self) -> Self:
        if fault := credentials_fault(self):
            raise ValueError(fault)
        return self

    @model_validator(mode="after")
    def _ordered_timeouts(self) -> Self:
        if self.longest_call < self.timeout:
            raise ValueError("max_timeout cannot be shorter than timeout. Raise it, or lower timeout")
        return self


def credentials_fault(server: ServerSpec) -> str | None:
    places = server.token_places
    if server.listing_token and not places:
        return f"listing_token is for a server with `credentials: person`, and {TOKEN} in its env or headers"
    if not server.credentials:
        return None
    if server.client:
        return "a client runs its own tools, so its server takes no credentials"
    if server.separate == "agent":
        return "with `credentials: person`, people cannot share an agent's process. Leave separate out"
    if any(TOKEN in text for text in (*server.command, server.url)):
        return f"{TOKEN} goes in env or headers, as others can see a command's arguments and a url"
    if server.command and not places:
        return f"say which variable takes each person's token, as in `env: {{API_TOKEN: {TOKEN}}}`"
    # A token in the middle of a URL or of JSON could change what the rest means.
    if odd := [name for name, value in places.items() if not re.fullmatch(rf"[\w =-]{{0,40}}{TOKEN}", value)]:
        return f"{odd[0]} must be {TOKEN} alone, or after a word or two, as in `Bearer {TOKEN}`"
    shared = [name for name in server.headers.keys() - places.keys() if name.lower() == "authorization"]
    if shared or "@" in urlsplit(server.url).netloc:
        return (
            "with `credentials: person`, no shared Authorization header or password in the url is sent. "
            f"Write `Authorization: Bearer {TOKEN}` for people's own tokens, or leave it out for OAuth"
        )
    return None


class ContactSpec(Spec):
    """`to` and `text` name the tool's own arguments."""

    to: Text = Field(min_length=1)
    text: Text = Field(min_length=1)
    limit: Count = 2
    window: PositiveDuration = Field(default="24h")  # type: ignore[assignment]
    bundle: Duration = Field(default="1h")  # type: ignore[assignment]
    aliases: dict[Text, tuple[Text, ...]] = {}


class CallSpec(Spec):
    """A call whose arguments are expressions."""

    tool: ToolName
    args: dict[Text, Source] = {}


class UndoSpec(CallSpec):
    before: CallSpec | None = None


class PreviewSpec(CallSpec):
    """A read that is made for the approver. `compare` names the argument that its result is shown against."""

    compare: Text = ""


class ToolSpec(Spec):
    server: Name
    remote_name: Text = Field(default="", max_length=255)
    mode: Mode = Mode.WRITE
    read_when: Source | None = None
    tier: Tier = 3
    scopes: Scopes = ()
    argument_scopes: dict[PathText, ScopeName] = {}
    tags: Names = ()
    labels: Names = ()
    remember: dict[Identifier, Source] = {}
    mask: MaskSpec | None = None
    contact: ContactSpec | None = None
    undo: UndoSpec | None = None
    preview: PreviewSpec | None = None
    approvers: GroupName = DEFAULT_APPROVERS
    quorum: Count = 1
    self_approval: Flag = False
    expires: PositiveDuration = Field(default="24h")  # type: ignore[assignment]
    allowances: PositiveDuration | None = None
    unpinned: Pointers = ()
    active: Flag = True


class AgentSpec(Spec):
    description: Text = ""
    autonomy: Autonomy = Autonomy.READ_ONLY
    clearance: Tier = 3
    scopes: Scopes = ()
    used_by: GroupNames = ()
    calls_per_minute: Count | None = None
    reset_after: PositiveDuration | None = None
    hold: Duration = Field(default="0s")  # type: ignore[assignment]
    active: Flag = True


ListValues = tuple[StrictBool | StrictInt | StrictFloat | Text, ...]


class Registry(Spec):
    """All that a policy file says. Each field declares a section, and comes after the sections that it refers to."""

    servers: Annotated[dict[Name, ServerSpec], Section("gateway.Server")] = {}
    tools: Annotated[dict[ToolName, ToolSpec], Section("gateway.Tool", expressions=True)] = {}
    agents: Annotated[dict[Name, AgentSpec], Section("gateway.Agent")] = {}
    lists: Annotated[dict[Identifier, ListValues], Section("gateway.NamedList")] = {}
    rules: Annotated[dict[Name, RuleSpec], Section("gateway.Rule", as_list=True, expressions=True)] = {}
    preconditions: Annotated[
        dict[Name, PreconditionSpec],
        Section("gateway.Precondition", as_list=True, expressions=True, ordered=("require",)),
    ] = {}
    budgets: Annotated[dict[Name, BudgetSpec], Section("gateway.Budget", as_list=True, expressions=True)] = {}

    def defaults_of(self, server: str) -> JsonObject:
        return self.servers[server].defaults if server in self.servers else {}


class PinSpec(Spec):
    """A tool's accepted definition, and whether its server still serves just that."""

    definition: JsonObject
    status: Literal["pinned", "changed", "missing"] = "pinned"


class KeySpec(Spec):
    agent: Name
    digest: str
    launcher: bool = False
    expires_at: datetime | None = None
    replaces: str = ""
    # In whose name it calls and, for a consent, the id of the OAuth client that they gave it to.
    person: str = ""
    client: str = ""


class Snapshot(Registry):
    """One policy version: the registry, and what the host adds to it. Each section maps names to values."""

    pins: Annotated[dict[str, PinSpec], Section("gateway.Tool")] = {}
    secrets: Annotated[dict[str, str], Section("gateway.Server")] = {}
    # The accepted instructions of each server that has any.
    instructions: Annotated[dict[str, str], Section("gateway.Server")] = {}
    # Stored apart from the rest, as the changes that each version makes.
    keys: Annotated[dict[str, KeySpec], Section("gateway.Key")] = {}
    groups: Annotated[dict[str, tuple[str, ...]], Section("auth.Group")] = {}
    # Who has paused all agents, under ALL_AGENTS.
    pauses: Annotated[dict[str, str], Section("gateway.Pause")] = {}
    # For each budget that has counted afresh, the version at which it last began to. No row holds this.
    recounts: dict[str, int] = {}

    def revised(self, sections: JsonObject) -> "Snapshot":
        """With these in the place of its own. An item that is a spec already is neither checked again nor copied."""
        given = Snapshot.model_validate(sections)
        return self.model_copy(update={section: getattr(given, section) for section in sections})
