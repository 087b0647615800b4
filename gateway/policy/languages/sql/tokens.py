"""SQL text as tokens, if the server is sure to split it in the same places whatever its settings.

sqlglot and the servers disagree on where some strings and comments end. So it is given only these tokens, respelt.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple, cast

from gateway.policy.cel.functions import Ambiguous

LONGEST = 10_000
_DEEPEST = 16
# PostgreSQL cuts a longer name short, so two spellings would name one thing.
_LONGEST_POSTGRES_NAME = 63

Kind = Literal["word", "quoted", "value", "sign"]


class Token(NamedTuple):
    kind: Kind
    text: str

    @property
    def key(self) -> str:
        """As it is looked up in a list of keywords or functions. A quoted name is in none."""
        return self.text.lower()


Tokens = Sequence[Token]


def _enclosed(quote: str, *, backslashes: bool = False) -> str:
    # Whether a backslash escapes a quote is a setting of the server, so that pair is never accepted.
    plain = rf"[^{quote}\\]|\\[^{quote}]" if backslashes else f"[^{quote}]"
    return f"{quote}(?:{plain}|{quote}{quote})*+{quote}"


def _grammar(*, comment: str, quoted: str, value: str, sign: str) -> re.Pattern[str]:
    return re.compile(
        # Not a comment that nests, that MySQL runs, that holds hints, or that a carriage return may end.
        rf"(?P<gap>[ \t\r\n]+|(?:{comment})[^\r\n]*+(?=\r?\n|\Z)|/\*(?![!+]|[Mm]!)(?:(?!/\*|\*/).)*+\*/)"
        rf"|(?P<quoted>{quoted})"
        rf"|(?P<value>{value}|(?>0x[0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?![\w$.]))"
        r"|(?P<word>(?![uU]&['\"])[^\W\d][\w$]*)"
        rf"|(?P<sign>[(),;.]|{sign}|(?:(?!--|/\*)[-+*/<>=~!%^&|])+)",
        re.DOTALL,
    )


_GRAMMARS = {
    "postgres": _grammar(
        comment="--",
        quoted=_enclosed('"'),
        value="[eEbBxX]?" + _enclosed("'", backslashes=True) + r"|(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?P=tag)|\$[0-9]+\b",
        sign=r"::?|[\[\]]|(?:(?!--|/\*)[-+*/<>=~!%^&|@#?])+",
    ),
    "mysql": _grammar(
        comment=r"#|--(?=[ \t\r\n]|\Z)",
        quoted=_enclosed("`"),
        value="[bBxXnN]?" + _enclosed("'", backslashes=True) + "|" + _enclosed('"', backslashes=True),
        sign=r"\?|@@(?=[A-Za-z])",
    ),
    "sqlite": _grammar(
        comment="--",
        quoted="|".join((_enclosed('"'), _enclosed("`"), r"\[[^\]\[]*\](?!\])")),
        value="[xX]?" + _enclosed("'") + r"|:[A-Za-z_]\w*+(?![(:$])",
        sign=r"\?",
    ),
}
DIALECTS = tuple(_GRAMMARS)


def require_known(dialect: str) -> None:
    if dialect not in DIALECTS:
        raise Ambiguous(f"the SQL dialect must be one of {', '.join(DIALECTS)}")


def statements(text: str, dialect: str) -> list[Tokens]:
    require_known(dialect)
    if len(text) > LONGEST:
        raise Ambiguous(f"the SQL is longer than {LONGEST:,} characters")
    if re.search("[\0\ud800-\udfff]", text):
        raise Ambiguous("the SQL holds a NUL or a lone surrogate")
    groups = groupby(_tokens(text, dialect), lambda token: token.text == ";")
    found: list[Tokens] = [tuple(tokens) for between, tokens in groups if not between]
    if not found:
        raise Ambiguous("the SQL has no statement")
    return found


def _tokens(text: str, dialect: str) -> Iterator[Token]:
    at = depth = 0
    while at < len(text):
        if not (found := _GRAMMARS[dialect].match(text, at)):
            raise Ambiguous("the SQL has a quote, a comment or a sign that could be read in two ways")
        at = found.end()
        if found.lastgroup == "gap":
            continue
        token = _respelt(Token(cast(Kind, found.lastgroup), found[0]), dialect)
        depth += (token.text in ("(", "[")) - (token.text in (")", "]"))
        if not 0 <= depth <= _DEEPEST:
            raise Ambiguous(f"the SQL's brackets do not match, or are more than {_DEEPEST} deep")
        if dialect == "postgres" and token.kind != "value" and len(token.text.encode()) > _LONGEST_POSTGRES_NAME:
            raise Ambiguous("the SQL has a name that is too long")
        yield token


def _respelt(token: Token, dialect: str) -> Token:
    if token.kind == "value" and token.text.endswith("$"):
        return Token("value", "''")
    if token.kind == "word" and not token.text.isascii():
        # Python would fold some of these letters into those of a keyword, and no server does.
        quote = "`" if dialect == "mysql" else '"'
        return Token("quoted", quote + folded(token.text) + quote)
    return token


def folded(name: str) -> str:
    return name.encode().lower().decode()
