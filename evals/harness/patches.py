"""How a step says what changes in a policy or a definition."""

from gateway.policy.values import Json


def patched(document: Json, patch: Json) -> Json:
    """A JSON merge patch: mappings merge, null removes, and anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(document) if isinstance(document, dict) else {}
    merged.update({key: patched(merged.get(key), value) for key, value in patch.items()})
    return {key: value for key, value in merged.items() if value is not None or key not in patch}
