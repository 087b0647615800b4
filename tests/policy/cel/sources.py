"""Random expressions and values for them. Most are well typed, and some fail when they are evaluated."""

from random import Random

LISTS = ["lists.a", "lists.b", "run.seen.a", "run.labels", ".lists.a", "lists.missing", "args.items"]
CONSTANTS = ["0", "1", "-3", "1u", "1.0", "-2.5", "true", "false", "null", '""', '"a"', '"é"', "-9223372036854775808"]
FORMS = {
    "value": [
        "dyn({list})",
        "dyn({test})",
        "({test} ? {value} : {value})",
        "dyn({value} + {value})",
        "dyn(6 / {value})",
        "{list}[0]",
        'dyn({{"k": {value}}})',
        'dyn({{"k": {value}}}).k',
        "args.?missing.orValue({value})",
        "dyn(size({list}))",
        "cel.bind({name}, {value}, {inner_value})",
    ],
    "test": [
        "({value} in {long})",
        "({value} in {long})",
        "({value} in {list})",
        "({value} == {value})",
        "({test} && {test})",
        "({test} || {test})",
        "!({test})",
        "{list}.all({name}, {inner_test})",
        "{list}.exists({name}, {inner_test})",
        "{list}.exists_one({name}, {inner_test})",
    ],
    "list": [
        "[{value}, {value}]",
        "[?args.?missing, {value}]",
        "({list} + {list})",
        "{list}.map({name}, {inner_value})",
        "{list}.map({name}, {inner_test}, {inner_value})",
        "{list}.filter({name}, {inner_test})",
        "{list}.sortBy({name}, {inner_value})",
        'dyn({{"k": {value}}}).map({name}, {inner_value})',
        "cel.bind({name}, [], {name} + {list})",
    ],
}


def source(random: Random, kind: str, depth: int, names: tuple[str, ...] = ()) -> str:
    if kind == "long":
        return random.choice(LISTS)
    if depth == 0 or random.random() < 0.1:
        leaves = {
            "value": [f"dyn({random.choice(CONSTANTS)})", "args.one", *(f"dyn({name})" for name in names * 2)],
            "test": ["true", "false", "has(args.one)", "has(args.missing)"],
            "list": ["args.items", "args.numbers", "args.numbers", "lists.a", "[dyn(1)]"],
        }
        return random.choice(leaves[kind])
    name = random.choice(["x", "y"] * 10 + ["lists", "run"])

    class Parts(dict):
        def __missing__(self, part):
            inner = (*names, name) if part.startswith("inner_") else names
            return source(random, part.removeprefix("inner_"), depth - 1, inner)

    return random.choice(FORMS[kind]).format_map(Parts(name=name))


def variables(random: Random) -> dict:
    values = [0, 1, 1.0, -3, 2.5, True, False, None, "", "a", "é", [1], [], {"k": 1}]

    def some():
        return random.choices(values, k=random.randrange(6))

    numbers = list(range(1, random.choice([1, 3, 33, 34, 70])))
    return {
        "args": {"one": random.choice(values), "items": some(), "numbers": numbers},
        "lists": {"a": tuple(some()), "b": tuple(numbers)},
        "run": {"seen": {"a": some()}, "labels": ["a"]},
    }
