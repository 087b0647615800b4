"""A library written in Rust or C keeps the GIL for the whole of a call, so it is given a long list in batches."""

from typing import Any

# The SDK takes a few milliseconds over this many parts of a result.
BATCH = 500


def in_batches(whole: dict[str, Any], *keys: str) -> list[dict[str, Any]]:
    """It splits the first long list under `keys`. Only the first batch has the other members of `whole`."""
    for key in keys:
        if isinstance(items := whole.get(key), list) and len(items) > BATCH:
            rest = ({key: items[start : start + BATCH]} for start in range(BATCH, len(items), BATCH))
            return [whole | {key: items[:BATCH]}, *rest]
    return [whole]
