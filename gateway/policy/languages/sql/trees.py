"""One statement as sqlglot's tree, and whatever in it is not understood."""

import logging
from collections.abc import Iterator
from functools import cache
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.parser import Parser

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.sql.functions import FUNCTIONS, KEYWORDS
from gateway.policy.languages.sql.tokens import Tokens, folded

# Its messages quote the query.
logging.getLogger("sqlglot").addFilter(lambda _: False)

# The parser backtracks, which some nestings make exponential. Plain queries make about one node for each token.
_NODES_PER_TOKEN, _SPARE_NODES, _MOST_NODES = 3, 100, 6000
QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values)
_READING = frozenset(
    """
    Select Union Except Intersect Subquery Values With CTE From Join Lateral Unnest Table TableAlias Where Group Having
    Order Ordered Limit LimitOptions Offset Fetch Distinct Window WindowSpec Filter WithinGroup Cube Rollup GroupingSets
    IndexTableHint Alias Column Identifier Star Var Dot Paren Tuple Array Bracket Slice Placeholder Parameter
    SessionParameter Literal Null Boolean ByteString BitString HexString National Introducer Interval IntervalSpan
    DataType DataTypeParam ObjectIdentifier PseudoType Cast Collate AtTimeZone Case If And Or Xor Not Is In Between
    Exists Any All EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ Like ILike Glob Match MatchAgainst SimilarTo Escape
    RegexpLike RegexpILike Overlaps Add Sub Mul Div IntDiv Mod Pow Neg DPipe Concat BitwiseAnd BitwiseOr BitwiseXor
    BitwiseNot BitwiseLeftShift BitwiseRightShift ArrayContainsAll ArrayContainedBy ArrayOverlaps JSONExtract
    JSONExtractScalar JSONBExtract JSONBExtractScalar JSONBContains JSONBContainsTopKey JSONBContainsAnyTopKeys
    JSONBContainsAllTopKeys JSONPath JSONPathRoot JSONPathKey JSONPathSubscript JSONPathWildcard JSONObject JSONKeyValue
    Anonymous Kwarg Ceil Floor Chr Extract GroupConcat Overlay StrPosition Substring Trim CurrentDate CurrentTime
    CurrentTimestamp CurrentUser CurrentRole CurrentSchema CurrentCatalog SessionUser Localtime Localtimestamp
    """.split()  # noqa: SIM905
)
_WRITING = frozenset(
    {"Insert", "Update", "Delete", "Schema", "Returning", "OnConflict", "Lock", "TruncateTable", "Drop"}
)
# In PostgreSQL's FROM these are functions, though they look like tables.
_BARE_FUNCTIONS = ("user", "session_user", "system_user", "localtime", "localtimestamp")
# What functions such as jsonb_each give. No built-in function has one of these names.
_USUAL_COLUMNS = ("key", "value", "ordinality")


@cache
def _parser(dialect: str) -> type[Parser]:
    class AsWritten(Dialect.get_or_raise(dialect).parser_class):  # type: ignore[misc]
        # Otherwise it renames the functions that it knows, and drops some of their arguments.
        FUNCTIONS: dict[str, Any] = {}
        FUNCTION_PARSERS = {
            name: parse
            for name, parse in Dialect.get_or_raise(dialect).parser_class.FUNCTION_PARSERS.items()
            if name not in ("DECODE", "DATE_PART", "JSON_AGG", "JSON_ARRAYAGG")
        }

    return AsWritten


class Statement:
    def __init__(self, tokens: Tokens, dialect: str) -> None:
        self._tokens, self.dialect = tokens, dialect
        text = " ".join(token.text for token in tokens)
        nodes = min(_NODES_PER_TOKEN * len(tokens) + _SPARE_NODES, _MOST_NODES)
        try:
            words = Dialect.get_or_raise(dialect).tokenize(text)
            (tree,) = _parser(dialect)(dialect=dialect, max_nodes=nodes).parse(words, text)
        except MemoryError:
            raise
        # On odd text it raises much besides its own errors, RecursionError among them.
        except Exception:
            tree = None
        if tree is None or any(word.comments for word in words):
            raise Ambiguous("the SQL cannot be parsed")
        self.tree: exp.Expr = tree
        self.verb = tokens[0].text.upper()

    def understood(self, *, writing: bool = False) -> bool:
        """Whether it is made only of the parts of a query, or with `writing` of a plain write too."""
        known = _READING | _WRITING if writing else _READING
        return (
            (isinstance(self.tree, QUERIES) or type(self.tree).__name__ in known - _READING)
            and all(type(node).__name__ in known and not _hides_a_table(node) for node in self.tree.walk())
            and not any(self.unknown_calls())
        )

    def unknown_calls(self) -> Iterator[str]:
        """The names, as written, of what may be functions with an effect."""
        known = FUNCTIONS[self.dialect]
        yield from self._bracketed()
        yield from (call.name for call in self.tree.find_all(exp.Anonymous) if folded(call.name) not in known | {"row"})
        if self.dialect == "postgres":
            yield from self._dotted()
        elif self.dialect == "sqlite":
            names = (folded(table.name) for table in self.tree.find_all(exp.Table))
            yield from (name for name in names if name.startswith("pragma_") and name not in known)
        else:
            # MariaDB in its Oracle mode.
            yield from (each.name for each in self.tree.find_all(exp.Column) if folded(each.name) == "nextval")

    def _bracketed(self) -> Iterator[str]:
        """Going by the tokens, so that no call is missed for being parsed as something else."""
        heads = [alias.this for alias in self.tree.find_all(exp.TableAlias) if alias.columns]
        heads += [schema.this.this for schema in self.tree.find_all(exp.Schema) if isinstance(schema.this, exp.Table)]
        before_columns = {head.meta.get("start") for head in heads if head}
        keys, at = ["", "", "", *(token.key for token in self._tokens), ""], 0
        for index, token in enumerate(self._tokens):
            outer, schema, dot, key, after = keys[index : index + 5]
            if after == "(" and token.kind != "sign" and at not in before_columns:
                if dot == "." and (self.dialect != "postgres" or schema != "pg_catalog" or outer == "."):
                    yield f"{schema}.{token.text}"
                elif key not in FUNCTIONS[self.dialect] and key not in KEYWORDS:
                    yield token.text
            at += len(token.text) + 1

    def _dotted(self) -> Iterator[str]:
        """PostgreSQL reads `x.f` as `f(x)`, which reaches any function if x is a single value and not a row."""
        for before, dot, name in zip(self._tokens, self._tokens[1:], self._tokens[2:], strict=False):
            if dot.text == "." and before.kind not in ("word", "quoted"):
                yield name.text
        # By alias, the columns that every function of that alias surely has. One with no alias could have any name.
        columns: dict[str, set[str]] = {}
        for source in filter(_is_function, self.tree.find_all(exp.Table, exp.Lateral, exp.Unnest)):
            declared = set(map(spelling, source.args["alias"].columns if source.alias else ()))
            columns[folded(source.alias)] = columns.get(folded(source.alias), declared) & declared
        for column in self.tree.find_all(exp.Column):
            if column.table and not column.is_star and folded(column.name) not in _USUAL_COLUMNS:
                sources = (columns[alias] for alias in ("", folded(column.table)) if alias in columns)
                if any(spelling(column.this) not in declared for declared in sources):
                    yield column.name


def spelling(name: exp.Expr) -> str:
    """A name as PostgreSQL looks it up."""
    return name.name if name.args.get("quoted") else folded(name.name)


def _is_function(source: exp.Expr) -> bool:
    if isinstance(source, exp.Unnest):
        return not isinstance(source.parent, exp.Lateral)
    if isinstance(name := source.this, exp.Identifier):
        return not name.quoted and (spelling(name) in _BARE_FUNCTIONS or spelling(name).startswith("current_"))
    return not isinstance(name, exp.Subquery)


def _hides_a_table(node: exp.Expr) -> bool:
    """It reaches tables that it does not name, or sqlglot took one for a column, as in SQLite's `x IN t`."""
    if isinstance(node, exp.Drop):
        return node.text("kind").upper() != "TABLE" or bool(node.args.get("cascade"))
    if isinstance(node, exp.TruncateTable):
        return node.text("option").upper() == "CASCADE" or bool(node.args.get("is_database"))
    if isinstance(node, exp.In):
        return bool(node.args.get("field"))
    return isinstance(node, exp.Identifier) and not node.quoted and folded(node.name) in ("table", "into")
