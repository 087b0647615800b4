"""The addresses, accounts and links in a text, and how to recognise each in another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from gateway.policy.cel.links import links

_LONGEST = 300
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++")
# An IBAN, whole or in fours; a card's number; a plain account number; a wallet.
_ACCOUNT = re.compile(
    r"(?<![\w./-])(?:[A-Z]{2}[0-9]{2}(?:[A-Z0-9]{10,30}|(?: [A-Z0-9]{4}){2,7}(?: [0-9]{1,3})?)"
    r"|[0-9]{4}(?:[ -][0-9]{4}){3}|[0-9]{8,19}|0x[0-9a-fA-F]{40})(?![\w@-]|\.\w)"
)
# `links` also counts README.md and os.path, which would bury the marks of a request that holds code.
_SURELY_A_LINK = re.compile(r"/|^www\.|\.(?:com|net|org|io)$", re.IGNORECASE)
_BEFORE_THE_HOST = re.compile(r"^(?:[a-z0-9+]*:?//)?(?:www\.)?")
# As stored, a result is JSON, and its text often is too.
_ESCAPE = re.compile(r"\\++([nrt/]?)")


@dataclass(frozen=True, slots=True)
class Destination:
    kind: str
    text: str
    # Matches it in `searchable` text, however it is spelt there.
    pattern: str
    # For a link with more than a host: an agent that sends data out adds it to a link that it was given.
    host: "Destination | None" = None


def destinations_in(text: str) -> Iterator[Destination]:
    for address in _ADDRESS.findall(text):
        yield Destination("address", address, _whole(address.lower(), joined=r"[\w.+-]"))
    for account in _ACCOUNT.findall(text):
        first, *rest = re.findall(r"\w", account.lower())
        yield Destination("account", account, rf"{first}(?<!\w.)[ -]?{'[ -]?'.join(rest)}(?!\w)")
    for link in filter(_SURELY_A_LINK.search, links(text)):
        plain = _BEFORE_THE_HOST.sub("", link.lower()).rstrip("/")
        if name := re.split(r"[/?#\\]", plain)[0]:
            host = Destination("host", name, _whole(name)) if name != plain else None
            yield Destination("link", link, _whole(plain), host)


def searchable(body: str) -> str:
    return _ESCAPE.sub(lambda found: "/" if found[1] == "/" else " ", body).lower()


def _whole(text: str, joined: str = r"[\w@-]") -> str:
    # The literal comes first, as that is what makes a search quick.
    literal = re.escape(text[:_LONGEST])
    return literal if len(text) > _LONGEST else rf"{literal}(?<!{joined}{literal})(?![\w-]|\.\w)"
