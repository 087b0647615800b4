"""A registered tool, compiled for deciding."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from gateway.costs.ahead import grows_with
from gateway.policy.cel.expressions import Expression, ExpressionError
from gateway.policy.controls.credentials import Credential, Mode
from gateway.policy.controls.messages import agents_schema
from gateway.policy.masking.mask import Mask
from gateway.policy.schema import arguments
from gateway.policy.schema.bounded import Validator, bounded_strict_validator, bounded_validator
from gateway.policy.schema.definitions import definition_warning, pin_of, usable_definition
from gateway.policy.schema.kinds import Kinds, kinds_of
from gateway.policy.schema.paths import ArgumentPath
from gateway.policy.schema.spellings import Spellings
from gateway.policy.values import JsonObject, strings
from gateway.policy.written.specs import ToolSpec


@dataclass(frozen=True)
class View:
    """A tool as one agent sees it."""

    listing: JsonObject
    validator: Validator
    # For what `validator` leaves to the server, if anything.
    strict: Validator | None = None

    @property
    def schema(self) -> JsonObject:
        schema: JsonObject = self.listing["inputSchema"]
        return schema

    @cached_property
    def has_headers(self) -> bool:
        """Whether its schema may want arguments repeated in HTTP headers."""
        return "x-mcp-header" in strings(self.schema)


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    remote_name: str
    endpoint: str
    spec: ToolSpec
    active: bool
    definition: JsonObject
    # Why the pinned definition cannot be served, or empty if it can.
    pin_fault: str
    # These two include the forbidden scopes that any other name gives to the same tool.
    scopes: frozenset[str]
    argument_scopes: tuple[tuple[ArgumentPath, str], ...]
    # The MCP method, if it stands for a request for resources or prompts.
    method: str = ""
    # The client that runs it, if it is no MCP tool.
    client: str = ""
    # Whether each call carries its person's own credential.
    personal: bool = False
    mask: Mask | None = None
    remember: Mapping[str, Expression] = field(default_factory=dict)
    _views: dict[frozenset[ArgumentPath], View] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def pin(self) -> str:
        return pin_of(self.definition)

    @cached_property
    def usable(self) -> JsonObject:
        """The definition with its schemas repaired. Lists and controls go by this one."""
        return usable_definition(self.definition)

    @cached_property
    def sloppiness(self) -> str | None:
        return definition_warning(self.definition)

    @property
    def input_schema(self) -> JsonObject:
        schema: JsonObject = self.usable.get("inputSchema", {})
        return schema

    @cached_property
    def validator(self) -> Validator:
        """For arguments as the server takes them."""
        return bounded_validator(self.input_schema)

    @cached_property
    def strict_validator(self) -> Validator | None:
        """For what `validator` leaves to the server, if anything."""
        return bounded_strict_validator(self.input_schema)

    @cached_property
    def read_when(self) -> Expression | None:
        """Only a write has one. One that does not compile makes no call a read."""
        if self.spec.read_when is None or self.spec.mode is not Mode.WRITE:
            return None
        try:
            return Expression(self.spec.read_when, condition=True)
        except ExpressionError:
            return None

    @cached_property
    def as_read(self) -> "Tool":
        """For the calls that `read_when` is true of."""
        return replace(self, spec=self.spec.model_copy(update={"mode": Mode.READ, "undo": None, "preview": None}))

    @cached_property
    def kinds(self) -> Kinds:
        return kinds_of(self.usable, self.read_when.tree if self.read_when else None)

    @cached_property
    def offered_schema(self) -> JsonObject:
        """For arguments as an agent with every scope sends them."""
        return agents_schema(self.input_schema, self.spec.contact) if self.spec.contact else self.input_schema

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.offered_schema)

    @grows_with(1)
    def may_be_misread(self, arguments: JsonObject) -> bool:
        """The server might take `Path` for the `path` that a condition judged, or a value past what its schema says."""
        strict = self.strict_validator
        return bool(self.spellings.misspelt(arguments) or (strict and not strict.is_valid(arguments)))

    def view_for(self, agent: Credential) -> View:
        hidden = frozenset(path for path, scope in self.argument_scopes if scope not in agent.scopes)
        if (view := self._views.get(hidden)) is None:
            schema = arguments.without(self.offered_schema, hidden) if hidden else self.offered_schema
            listing: JsonObject = self.usable | {"name": self.name, "inputSchema": schema}
            if "annotations" in listing or self.spec.mode is Mode.READ:
                listing["annotations"] = self._hints()
            if (
                self.mask
                and (output := listing.pop("outputSchema", None))
                and (kept := self.mask.output_schema(output))
            ):
                listing["outputSchema"] = kept
            if self.spec.contact and self.spec.contact.bundle:
                # A bundled message is answered "queued", which the server's schema does not describe.
                listing.pop("outputSchema", None)
            view = self._views[hidden] = View(listing, bounded_validator(schema), bounded_strict_validator(schema))
        return view

    def _hints(self) -> JsonObject:
        """Clients skip their own prompt for a read-only tool. A server's word that a tool writes is let stand."""
        hints = {hint: value for hint, value in self.definition.get("annotations", {}).items() if value is not None}
        if self.spec.mode is Mode.READ:
            return {"readOnlyHint": True} | hints
        return hints | {"readOnlyHint": False} if hints.get("readOnlyHint") else hints
