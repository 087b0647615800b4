"""A message to a person. One that asks for something must first give something."""

from dataclasses import dataclass

from gateway.policy.controls.names import plain
from gateway.policy.values import JsonObject
from gateway.policy.written.specs import ContactSpec

_PARTS = {
    "gives": {
        "type": "string",
        "description": "Something of use to the person: a finding, a draft or finished work. It comes first.",
    },
    "asks": {"type": "string", "description": "What you need from them, if anything. It is never sent alone."},
}


class BareAskError(ValueError):
    """The message gives nothing."""


@dataclass(frozen=True, slots=True)
class Message:
    gives: str
    asks: str = ""

    def __post_init__(self) -> None:
        refuse_bare_ask(self.gives)

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in (self.gives.strip(), self.asks.strip()) if part)


def refuse_bare_ask(gives: str) -> None:
    if not plain(gives):
        raise BareAskError("A message must give the person something before it asks. Put that in `gives`.")


def agents_schema(schema: JsonObject, contact: ContactSpec) -> JsonObject:
    """The server's input schema, with `gives` and `asks` in place of its text argument."""
    properties = {name: value for name, value in schema.get("properties", {}).items() if name != contact.text}
    required = [name for name in schema.get("required", ()) if name not in (contact.text, contact.to)]
    return schema | {
        "properties": properties | _PARTS,
        "required": [*required, contact.to, "gives"],
        # Any other key could be another way to the recipient or the text.
        "additionalProperties": False,
    }


def servers_arguments(arguments: JsonObject, contact: ContactSpec, text: str) -> JsonObject:
    return {name: value for name, value in arguments.items() if name not in _PARTS} | {contact.text: text}
