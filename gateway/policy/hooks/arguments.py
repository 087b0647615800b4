"""The arguments of a client's own tool, as they are decided and as the client takes them."""

from gateway.policy.values import JsonObject


def as_decided(client: str, tool: str, sent: JsonObject, cwd: str) -> JsonObject:
    """With the folder that the client works in, and all that follows from it."""
    return completed(client, tool, {"cwd": cwd} | sent if cwd else sent)


def completed(client: str, tool: str, arguments: JsonObject) -> JsonObject:
    """With what is worked out from the others, so that an edit can leave nothing stale."""
    return arguments


def for_client(client: str, tool: str, edited: JsonObject, sent: JsonObject) -> JsonObject:
    """An approver's edit, without what the gateway added to the arguments that were `sent`."""
    return {name: value for name, value in edited.items() if name != "cwd" or name in sent}
