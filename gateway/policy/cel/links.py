"""The links in text. A rule on links stops data leaving, so whatever a reader's program might link is counted."""

import html
import re
from collections.abc import Iterator

from gateway.policy.values import Json, strings

_DOTS = ".\u3002\uff0e\uff61"
_WORD = re.compile(r"[^\s<>]+")
# Each alternative looks behind, or reads a bounded stretch, so that the search takes linear time.
_LINK_START = re.compile(
    r"(?:https?|ftp|wss?|mailto|javascript):(?=.)|data:(?=[a-z]{0,20}[/,;])"
    r"|(?<![a-z0-9])[a-z][a-z0-9+]{0,30}://|(?<![\w/\\:])[/\\]{2}(?=[\w\[%/\\])"
    rf"|(?<![^\W_])www[{_DOTS}](?=\w)"
    rf"|(?<![\w{_DOTS}/-])[{_DOTS}]*+(?P<bare>(?:(?:[\w-]++[{_DOTS}])++(?:[^\W\d_]{{2,}}+|xn--[\w-]++)"
    r"|[0-9]{1,3}(?:\.[0-9]{1,3}){3})(?::[0-9]{1,5})?(?:[/\\]|[?#]\w))",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"(?<=\])(?=[(\[:])|(?=https?:[/\\])|(?<=[,;|\"'()])(?=www\.)", re.IGNORECASE)
_QUOTE = re.compile(r"[\"'`]")
_MARKDOWN_ESCAPE = re.compile(r"\\(?=[:/.-])")
_ADDRESS = re.compile(r"(?<![\w.+-])[.+-]*+\w[\w.+-]*+@[\w-]++\.[\w.-]++")
_DOTTED = re.compile(r"(?<![\w/\\-])(?<![\w-]\.)[\w-]++(?:\.[\w-]++)++")
_HOST = re.compile(r".*\.(?:[^\W\d_]{2,}|xn--[\w-]+)|[0-9]{1,3}(?:\.[0-9]{1,3}){3}", re.IGNORECASE)
# None of these is a top-level domain. md, py, sh and zip are.
_FILE_NAME = re.compile(
    r".*\.(?:txt|pdf|docx?|xlsx?|pptx?|csv|tsv|json|ya?ml|toml|xml|html?|css|js|ts|log|png|jpe?g|gif|svg)",
    re.IGNORECASE,
)


def links(value: Json) -> list[str]:
    """Every link in any string of a value. A link runs to the end of its word, so `host` sees any trick in it."""
    texts = (reading for text in strings(value) for reading in _readings(text))
    return list(dict.fromkeys(link for text in texts for link in _links_in(text)))


def _readings(text: str) -> dict[str, None]:
    """As written, and as HTML or Markdown shows it."""
    return dict.fromkeys((text, html.unescape(_MARKDOWN_ESCAPE.sub("", text))))


def _links_in(text: str) -> Iterator[str]:
    for word in _WORD.findall(text):
        for part in _SEPARATOR.split(word):
            # In HTML and JSON a quote ends a link, and another can follow it.
            for piece in (part, *_QUOTE.split(part)[1:]):
                found = _LINK_START.search(piece)
                start = found.start("bare" if found["bare"] else 0) if found else len(piece)
                yield from _names_in(piece[:start])
                if found:
                    yield piece[start:].rstrip(".,;:!?)]}'\"*`")


def _names_in(text: str) -> Iterator[str]:
    """Chat and mail programs link a name alone, and some fetch it for a preview."""
    for dotted in _DOTTED.findall(_ADDRESS.sub(" ", text)):
        if _HOST.fullmatch(name := dotted.strip("_-")) and not _FILE_NAME.fullmatch(name):
            yield name
