"""The functions that Govsite adds to CEL.

Where two programs could read a value differently, a function raises `Ambiguous`. An answer of false or "" would be
safe in an allow rule and let the call through a deny rule. An error denies in both.
"""

import ipaddress
import re
import unicodedata
from collections.abc import Iterator

import idna

from gateway.policy.values import Json, JsonObject


class Ambiguous(ValueError):
    """Its message goes into the log, so it never quotes the value."""


_LABELS = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_URL = re.compile(r"(?:(?:[A-Za-z][A-Za-z0-9+.-]*:)?//)?(\[[0-9A-Fa-f:.]+\]|[^/?#:@\[\]]+)(?::[0-9]{1,5})?(?:[/?#].*)?")
# No % or !, with which some relays route a message on to another domain.
_ADDRESS = r"[\w.#$&'*+/=?^`{|}~-]+@([^\s@<>,;:\"()\[\]\\]+)"
_DISPLAY_NAME = r'(?:"[^"@\\<>]*" *|[^"@\\<>,;:()\[\]]*)'
_MAILBOX = re.compile(rf"(?:{_ADDRESS}|{_DISPLAY_NAME}<{_ADDRESS}>) *(?:[,;] *|\Z)")
_LONGEST_ADDRESSES = 100_000

_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
_ENCODED = re.compile(r"%(?:2e|2f|5c|25|00)", re.IGNORECASE)


def values(source: JsonObject, names: list[Json]) -> list[Json]:
    """What the named keys hold, as one flat list. A key that is missing or null adds nothing."""
    if not all(isinstance(name, str) for name in names):
        raise Ambiguous("values() takes a list of names")
    return [item for name in names for item in _flat(source.get(name))]


def _flat(value: Json) -> Iterator[Json]:
    if isinstance(value, list):
        for item in value:
            yield from _flat(item)
    elif value is not None:
        yield value


def host(url: str) -> str:
    """In lower case and ASCII, with no port or trailing dot."""
    found = _URL.fullmatch(url)
    if not found or not url.isprintable() or "\\" in url or " " in found[1]:
        raise Ambiguous("host() needs a URL with one plain host, and no user name, backslash or control character")
    if "." not in found[1] and "//" not in url[: found.start(1)]:
        raise Ambiguous("host() cannot tell a bare word from a scheme or a relative path")
    return _host_name(found[1])


def _host_name(name: str) -> str:
    try:
        if name.startswith("["):
            address = ipaddress.IPv6Address(name[1:-1])
            return str(address.ipv4_mapped or address)
        if not name.isascii():
            # IDNA 2003 and 2008 send some letters, such as the sharp s, to different domains.
            modern = idna.encode(name, uts46=True)
            if modern != name.encode("idna").lower():
                raise ValueError
            name = modern.decode()
        name = name.lower().removesuffix(".")
        if not _LABELS.fullmatch(name):
            raise ValueError
        # Resolvers read 0x7f.1 and 2130706433 as addresses. Only the usual spelling passes.
        return str(ipaddress.IPv4Address(name)) if _NUMBER.fullmatch(name.rpartition(".")[2]) else name
    except ValueError:
        raise Ambiguous("a host name is malformed, or could be read in two ways") from None


def domain(address: str) -> str:
    found = _domains_in(address)
    if len(found) > 1:
        raise Ambiguous("domain() was given several addresses. Use domains()")
    return found[0]


def domains(value: Json) -> list[str]:
    """The domain of each address in a string, or in a list of strings."""
    return [name for text in _flat(value) for name in _domains_in(text)]


def _domains_in(text: Json) -> list[str]:
    # An encoded word (=?) can hide any text from this reading, and show it to a mailer's.
    if not isinstance(text, str) or len(text) > _LONGEST_ADDRESSES or not text.isprintable() or "=?" in text:
        raise Ambiguous("an address is not one line of plain text")
    names: list[str] = []
    text, at = text.strip(), 0
    while at < len(text) or not names:
        if not (found := _MAILBOX.match(text, at)):
            raise Ambiguous("an address is neither name@domain nor Name <name@domain>")
        names.append(_host_name(found[1] or found[2]))
        at = found.end()
    return names


def in_domain(name: str, parent: str) -> bool:
    """Whether a host is this domain or one of its subdomains."""
    return f".{_host_name(name)}".endswith(f".{_host_name(parent)}")


def under(path: str, folder: str) -> bool:
    """Whether a path is this folder or lies inside it. Only the text is read: a symbolic link is not seen."""
    inner, outer = _parts(path), _parts(folder)
    start = inner[: len(outer)]
    if start != outer and list(map(_loosely, start)) == list(map(_loosely, outer)):
        raise Ambiguous("under() was given a path that names the folder on some file systems and not on others")
    return start == outer


def _parts(path: str) -> list[str]:
    if _DRIVE.match(path):
        if ":" in path[2:] or re.search(r"~[0-9]", path):
            raise Ambiguous("under() was given a Windows path with a stream or a short name")
        path = "/" + path[0].upper() + path[1:].replace("\\", "/")
    if not path.startswith("/") or path.startswith("//"):
        raise Ambiguous("under() needs absolute paths")
    if "\\" in path or _ENCODED.search(path) or any(unicodedata.category(letter) in ("Cc", "Cf") for letter in path):
        raise Ambiguous("under() was given a path with a backslash, a control character or an encoded separator")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    # Where .. leads depends on symbolic links, so it is refused and not worked out.
    if any(not (loose := _loosely(part)) or "/" in loose or "\\" in loose for part in parts):
        raise Ambiguous("under() was given a path with .. or a look-alike of it")
    return parts


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).upper().casefold().rstrip(". ")
