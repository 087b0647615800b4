"""Interruption budgets: a hard ceiling per person, across all agents and contact tools."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal

from gateway.costs.records import Record
from gateway.policy.controls.budgets import account_of, room_again
from gateway.policy.controls.messages import Message, servers_arguments
from gateway.policy.controls.names import plain_recipient
from gateway.policy.decisions import Call, Charge, Deny, Facts, Queued, Reason
from gateway.policy.history import Bundle
from gateway.policy.tools import Tool
from gateway.policy.values import JsonObject, digest
from gateway.policy.written.durations import format_duration
from gateway.policy.written.specs import ContactSpec, ToolSpec

MOST_IN_A_BUNDLE = 50
BETWEEN_MESSAGES = "\n\n---\n\n"
_ONE = Decimal(1)


class Timing(Record, frozen=True):
    """How a message goes out: at once for a charge, or in a bundle that is charged when it is sent."""

    charge: Charge | None = None
    queued: Queued | None = None


def people_of(tools: Iterable[ToolSpec]) -> dict[str, str]:
    """Each alias and the person whom it names."""
    return {
        plain_recipient(alias): plain_recipient(person)
        for tool in tools
        if tool.contact
        for person, aliases in tool.contact.aliases.items()
        for alias in (person, *aliases)
    }


def message_of(arguments: JsonObject) -> Message:
    """Parts of the wrong type count as absent here. The schema check names them."""
    gives, asks = (part if isinstance(part := arguments.get(name), str) else "" for name in ("gives", "asks"))
    return Message(gives, asks)


def person_of(people: Mapping[str, str], contact: ContactSpec, arguments: JsonObject) -> str | None:
    """None unless the message goes to exactly one recipient."""
    to = arguments.get(contact.to)
    if isinstance(to, list) and len(to) == 1:
        to = to[0]
    if isinstance(to, float) and to.is_integer():
        to = int(to)
    if isinstance(to, bool) or not isinstance(to, str | int):
        return None
    name = plain_recipient(str(to))
    if name in people:
        return people[name]
    # With these, one string can hold several recipients, or wrap an address in any display name.
    return None if not name or name.count("@") > 1 or any(mark in name for mark in ',;<>()"') else name


def interruption(person: str) -> Charge:
    return Charge(account=account_of("", person), budget="", subject=person, amount=_ONE)


def bundle_kind(tool: Tool, arguments: JsonObject, sender: str = "") -> str:
    """A bundle is one call, and so carries one person's credential."""
    contact = tool.spec.contact
    assert contact is not None
    others = {k: v for k, v in arguments.items() if k not in (contact.to, "gives", "asks")}
    return digest([tool.name, others, sender if tool.personal else ""])


def deliver(people: Mapping[str, str], tool: Tool, call: Call, facts: Facts, *, at_once: bool) -> Timing | Deny:
    contact = tool.spec.contact
    assert contact is not None
    if (person := person_of(people, contact, call.arguments)) is None:
        return Deny(Reason.RECIPIENT, f"{contact.to} must name exactly one person, plainly. Send one message each.")
    charge, waiting = interruption(person), facts.history.bundles(interruption(person).account)
    bundling = bundles(contact) and not at_once
    if bundling and (joined := next((bundle for bundle in waiting if _fits(bundle, tool, call, facts)), None)):
        return Timing(queued=Queued(charge, joined.id, joined.due))
    if denial := over_ceiling(contact, charge, facts, len(waiting)):
        return denial
    due = facts.now + timedelta(seconds=contact.bundle)
    return Timing(queued=Queued(charge, "", due)) if bundling else Timing(charge=charge)


def bundles(contact: ContactSpec) -> bool:
    return contact.bundle > 0


def over_ceiling(contact: ContactSpec, charge: Charge, facts: Facts, waiting: int) -> Deny | None:
    """A waiting bundle counts already, so that a message which was accepted is not dropped later."""
    window = timedelta(seconds=contact.window)
    excess = facts.history.used(charge.account, facts.now - window) + waiting + 1 - contact.limit
    if excess <= 0:
        return None
    room = room_again(facts, charge.account, window, excess)
    if room is None:
        dues = [bundle.due for bundle in facts.history.bundles(charge.account)]
        room = min(dues, default=facts.now) + window
    return Deny(
        Reason.INTERRUPTION_CEILING,
        f"This person may be interrupted {contact.limit} times in {format_duration(contact.window)}, by all agents "
        f"together, and that is used up. There is room again at {room:%Y-%m-%dT%H:%M:%SZ}.",
    )


def _fits(bundle: Bundle, tool: Tool, call: Call, facts: Facts) -> bool:
    assert tool.spec.contact is not None
    if bundle.kind != bundle_kind(tool, call.arguments, facts.run.person) or len(bundle.texts) >= MOST_IN_A_BUNDLE:
        return False
    text = BETWEEN_MESSAGES.join([*bundle.texts, message_of(call.arguments).text])
    return tool.validator.is_valid(servers_arguments(call.arguments, tool.spec.contact, text))
