"""Values worth trying: those that a schema takes, and those at the edges of a clause."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from evals.mutation.operators.clauses import next_to
from evals.mutation.search.patterns import matching
from evals.mutation.sources import reads
from gateway.policy.cel.expressions import Expression
from gateway.policy.cel.references import Steps
from gateway.policy.schema.paths import EACH
from gateway.policy.schema.subschemas import Place
from gateway.policy.values import Json

TEXT, OTHER_TEXT = "example", "other"
_FORMATS = {
    "email": "someone@example.org",
    "uri": "https://example.org/",
    "date": "2030-01-07",
    "date-time": "2030-01-07T09:00:00Z",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
# How a constant can stand in a value that a function then takes apart.
_DRESSINGS = {
    "host": ("https://{}/",),
    "links": ("https://{}/",),
    "domain": ("someone@{}",),
    "domains": ("someone@{}",),
    "in_domain": ("www.{}",),
    "under": ("{}/example",),
    "startsWith": ("{}example",),
    "endsWith": ("example{}", "someone@{}"),
    "shell_reads": ("ls", "ls {}"),
    "shell_runs": ("ls", "ls {}", "{} example"),
    "sql_reads": ("SELECT 1", "DELETE FROM example"),
    "sql_tables": ("SELECT * FROM {}",),
}
_MOST_OF_A_LIST = 3
_LONGEST = 10_000
_DEEPEST = 8


def sample_of(place: Place, depth: int = 0) -> Json:
    """A plain value with only what is required. It may still break the schema, so the caller validates it."""
    words = {word: value for node in reversed(place.nodes) for word, value in node.items()}
    if given := given_in(place):
        return given[0]
    kinds = words.get("type", "object" if place.names else "string")
    match kinds if isinstance(kinds, str) else next((kind for kind in kinds if kind != "null"), "null"):
        case "object" if depth < _DEEPEST:
            return {name: sample_of(place.under(name), depth + 1) for name in words.get("required", ())}
        case "array" if depth < _DEEPEST:
            return [sample_of(place.item(n), depth + 1) for n in range(min(words.get("minItems", 1), _LONGEST))]
        case "integer" | "number":
            return min(
                max(1, words.get("minimum", 1), words.get("exclusiveMinimum", 0) + 1), words.get("maximum", 2**63)
            )
        case "boolean":
            return False
        case "string" if "pattern" in words:
            return next(matching(words["pattern"]))
        case "string":
            text = _FORMATS.get(words.get("format", ""), TEXT)
            return text.ljust(min(words.get("minLength", 0), _LONGEST), "x")[: words.get("maxLength")]
    return None


def given_in(place: Place) -> list[Json]:
    """The values that the schema itself spells out."""
    found = []
    for node in place.nodes:
        found += [node[word] for word in ("const", "default") if node.get(word) is not None]
        found += [value for word in ("enum", "examples") if isinstance(node.get(word), list) for value in node[word]]
    return found


def place_at(place: Place, steps: Steps) -> Place:
    for step in steps:
        place = place.item() if step == EACH else place.under(step)
    return place


def edges_of(clause: Expression, lists: Mapping[str, Sequence[Json]]) -> list[Json]:
    """The clause's own constants first, then what lies just beside them."""
    nodes = list(clause.tree.walk())
    functions = {node.name for node in nodes if node.kind == "call"}
    constants = [node.value for node in nodes if node.kind == "constant" and not isinstance(node.value, bytes)]
    for steps in reads(clause):
        if steps[0] == "lists":
            constants += lists.get(steps[1], ())[:_MOST_OF_A_LIST]
    texts = [constant for constant in constants if isinstance(constant, str)]
    numbers = [near for constant in constants if type(constant) in (int, float) for near in around(constant)]
    found = [*constants, *numbers]
    for function in sorted(functions & _DRESSINGS.keys()):
        found += [dress.format(text) for dress in _DRESSINGS[function] for text in (*texts, "example.org")]
    if "matches" in functions:
        patterns = [node.children[-1].value for node in nodes if node.kind == "call" and node.name == "matches"]
        for pattern in patterns if all(isinstance(each, str) for each in patterns) else texts:
            # The pattern's own text matches nothing, and what lies around a match tells an anchor from none.
            found = [each for each in found if each != pattern]
            found += [form.format(text) for text in matching(pattern) for form in ("{}", "/{}", "{}!")]
    if "size" in functions:
        found += ["x" * size for size in sizes_in(numbers)]
    if functions & {"int", "double"}:
        found += map(str, numbers)
    return [*found, TEXT, OTHER_TEXT, 1, 0, 2, True, False]


def arguments_listed(clause: Expression) -> list[Json]:
    """The names in a clause such as `args.all(name, name in ["path", "limit"])`."""
    loop = clause.tree
    if loop.kind != "loop" or (loop.children[0].kind, loop.children[0].name) != ("variable", "args"):
        return []
    tests = (node.children for node in loop.walk() if node.name == "@in")
    return [each.value for item, names in tests if item.name == loop.name for each in names.children]


def around(number: Json) -> list[Json]:
    written = Decimal(repr(number))
    return [number, *(type(number)(next_to(written, up=up)) for up in (True, False))]


def sizes_in(values: Sequence[Json]) -> list[int]:
    return [value for value in values if type(value) is int and 0 <= value <= _LONGEST]


def put(within: Json, steps: Steps, value: Json) -> Json:
    """A copy with the value at that path. A list on the way keeps only its first item."""
    if not steps:
        return value
    if steps[0] == EACH:
        return [put(within[0] if isinstance(within, list) and within else None, steps[1:], value)]
    fields = within if isinstance(within, dict) else {}
    return fields | {steps[0]: put(fields.get(steps[0]), steps[1:], value)}


def value_at(within: Json, steps: Steps) -> Json:
    for step in steps:
        if step == EACH:
            within = within[0] if isinstance(within, list) and within else None
        else:
            within = within.get(step) if isinstance(within, dict) else None
    return within
