"""Messages that go out as one call, for one interruption. Each is an action, so it survives a restart."""

from collections.abc import Mapping, Sequence

from gateway.models import Action
from gateway.policy.compiled import Policy
from gateway.policy.controls import contact
from gateway.policy.controls.messages import servers_arguments
from gateway.policy.decisions import Allow, Deny, Reason
from gateway.runtime.sending.last_check import CONTACT_CHANGED
from gateway.runtime.state.outcomes import Outcome, Status
from gateway.runtime.state.replies import error_result, text_part

_SEVERAL_SENDERS = Deny(
    Reason.NOT_SENT, "It waited with another person's message, and each now needs their own credential. Send it again."
)


def messages_of(action: Action) -> list[Action]:
    return list(Action.objects.filter(state=Action.State.BUNDLED, bundle=action.bundle))


def as_one_call(policy: Policy, messages: Mapping[Action, Allow]) -> Allow | Deny:
    first, allowed = next(iter(messages.items()))
    tool, settings = allowed.tool, allowed.tool.spec.contact
    assert settings is not None
    text = contact.BETWEEN_MESSAGES.join(each.arguments[settings.text] for each in messages.values())
    arguments = servers_arguments(first.arguments, settings, text)
    if not tool.validator.is_valid(arguments):
        return CONTACT_CHANGED
    if any(each.grant != allowed.grant for each in messages.values()):
        return _SEVERAL_SENDERS
    person = contact.person_of(policy.people, settings, first.arguments) or ""
    return Allow(tool, arguments, Reason.CONTACT, charges=(contact.interruption(person),), grant=allowed.grant)


def fit_to_share(actions: Sequence[Action], outcome: Outcome) -> Outcome:
    """The server's answer may repeat the messages, which one run must not learn from another."""
    if len({action.run_id for action in actions}) == 1 or outcome.status not in (Status.DONE, Status.FAILED):
        return outcome
    delivered = {"content": [text_part("Delivered, together with other messages.")]}
    failed = error_result("The server refused the delivery.")
    return Outcome(outcome.status, delivered if outcome.status is Status.DONE else failed, outcome.unmasked)
