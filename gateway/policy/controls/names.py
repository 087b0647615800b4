"""Names as a person would compare them, so that another spelling opens no second account."""

import unicodedata

from gateway.costs.ahead import grows_with


@grows_with(0)
def plain(name: str) -> str:
    """Without case, width, spaces or invisible characters."""
    if name.isascii() and name.isprintable():
        return name.lower().replace(" ", "")
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return "".join(char for char in folded if unicodedata.category(char)[0] not in "CZ" and not _is_blank(char))


def plain_recipient(name: str) -> str:
    return plain(name).removeprefix("@")


def _is_blank(char: str) -> bool:
    name = unicodedata.name(char, "")
    return name.startswith("VARIATION SELECTOR") or name.endswith((" FILLER", " BLANK", " GRAPHEME JOINER"))
