"""Keys that differ from the schema's only in case. Many servers read `Amount` as `amount`, and CEL does not."""

from gateway.costs.ahead import grows_with
from gateway.policy.schema.paths import folded
from gateway.policy.schema.subschemas import Place
from gateway.policy.values import Json, JsonObject, strings


class Spellings:
    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema
        self._known: dict[str, set[str]] = {}
        for word in strings(schema):
            self._known.setdefault(folded(word), set()).add(word)

    @grows_with(1)
    def misspelt(self, arguments: JsonObject) -> str | None:
        """The schema's name for the first such key."""
        return _misspelt(arguments, Place.top(self._schema)) if self._suspect(arguments) else None

    def _suspect(self, value: Json) -> bool:
        """A quick look that clears nearly every call without walking the schema."""
        if isinstance(value, dict):
            return any(self._known.get(folded(key), {key}) != {key} or self._suspect(v) for key, v in value.items())
        return isinstance(value, list) and any(map(self._suspect, value))


def _misspelt(value: Json, place: Place) -> str | None:
    if not place.nodes:
        return None
    if isinstance(value, dict):
        names = {folded(name): name for name in place.names}
        for key, item in value.items():
            if found := _misspelt(item, place.under(key)) if key in place.names else names.get(folded(key)):
                return found
    elif isinstance(value, list):
        places = [place.item(index) for index in range(place.positions + 1)]
        for index, item in enumerate(value):
            if found := _misspelt(item, places[min(index, len(places) - 1)]):
                return found
    return None
