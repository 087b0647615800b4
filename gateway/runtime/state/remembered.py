"""What a run remembers: a row for each value, so that a look-up or an addition costs the same however many there are.

`Run.seen` holds how many each name has, or null if it is `Lost`. It is sealed anew at each change, and so is also their
version. A run from an earlier release holds the values themselves there, until it next adds one.
"""

import base64
import hashlib
import hmac
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from django.conf import settings

from gateway.costs.ahead import grows_with
from gateway.costs.weights import StoredList
from gateway.models import Remembered, Run
from gateway.models.prepared import Select, insert
from gateway.models.sealing import seal, unseal
from gateway.policy.controls.preconditions import canonical
from gateway.policy.effects import MOST_REMEMBERED, Lost
from gateway.policy.values import Json, digest

_ONE = Select(Remembered, 'run_id = %s AND name = %s AND "key" = %s LIMIT 1')
_ROWS = 'gateway_remembered (run_id, name, "key", identity, value)'
_AT_ONCE = 500
_LONGEST_KEPT = 1000


class _Values(StoredList):
    def __init__(self, run: Run, name: str, count: int) -> None:
        self._run, self._sealed, self._name, self._count = run.id, run.seen, name, count

    @property
    def version(self) -> object:
        return self._sealed, self._name

    def has(self, value: Json) -> bool:
        return bool(_ONE(self._run, self._name, _blinded(self._run, canonical(value))))

    @cached_property
    def _loaded(self) -> list[Json]:
        rows = Remembered.objects.filter(run=self._run, name=self._name).order_by("id")
        sealed = rows.values_list("value", flat=True)
        return [_unsealed(each) if len(each) <= _LONGEST_KEPT else unseal(each) for each in sealed]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._loaded[index]

    def __iter__(self) -> Iterator[Json]:
        return iter(self._loaded)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._loaded,)


def seen_in(run: Run) -> Mapping[str, Sequence[Json]]:
    return {name: _list_of(run, name, held) for name, held in _held(run).items()}


def _list_of(run: Run, name: str, held: int | list[Json] | None) -> Sequence[Json]:
    if held is None:
        return Lost(name)
    return _Values(run, name, held) if isinstance(held, int) else held


def remember(run: Run, values: Mapping[str, list[Json]], lost: Sequence[str] = ()) -> None:
    """A value that is known keeps its place. Past `MOST_REMEMBERED`, the oldest go."""
    if not (lost or any(values.values())):
        return
    held = _held(run)
    counts = {name: _add(run, name, each, 0) if isinstance(each, list) else each for name, each in held.items()}
    counts |= dict.fromkeys(lost)
    before = {name: count for name in values if (count := counts.get(name, 0)) is not None}
    added = {name: _add(run, name, values[name], count) for name, count in before.items()}
    if counts != held or any(added.values()):
        counts |= {name: min(before[name] + more, MOST_REMEMBERED) for name, more in added.items()}
        run.seen = seal(counts)
        run.save(update_fields=["seen"])


def _held(run: Run) -> Mapping[str, int | list[Json] | None]:
    """Raises SealError with another key, under which no look-up would find anything."""
    held: Mapping[str, int | list[Json] | None] = {}
    if run.seen:
        held = _unsealed(run.seen) if len(run.seen) <= _LONGEST_KEPT else unseal(run.seen)
    return held


def _add(run: Run, name: str, values: list[Json], count: int) -> int:
    """To the `count` that there are. Returns how many were new."""
    rows, stored = _as_rows(run.id, values), Remembered.objects.filter(run=run, name=name)
    known: set[str] = set()
    for start in range(0, len(rows) if count else 0, _AT_ONCE):
        keys = [key for key, _, _ in rows[start : start + _AT_ONCE]]
        known.update(stored.filter(key__in=keys).values_list("identity", flat=True))
    new = [(run.id, name, *row) for row in rows if row[1] not in known]
    insert(_ROWS, new)
    if (excess := count + len(new) - MOST_REMEMBERED) > 0:
        Remembered.objects.filter(id__in=stored.order_by("id").values("id")[:excess]).delete()
    return len(new)


@grows_with(1)
def _as_rows(run: str, values: list[Json]) -> list[tuple[str, str, str]]:
    return [(_blinded(run, canonical(value)), _blinded(run, value), seal(value)) for value in values]


def _blinded(run: str, value: Json) -> str:
    """Keyed, as a plain digest would confirm a guess at the value."""
    # By the key's bytes, as another spelling of it would unseal the counts and then find no value.
    key = b"remembered " + base64.urlsafe_b64decode(settings.GOVSITE_ENCRYPTION_KEY)
    return hmac.new(key, digest([run, value]).encode(), hashlib.sha256).hexdigest()[:32]


@lru_cache(maxsize=2 * MOST_REMEMBERED)
def _unsealed(sealed: str) -> Any:
    return unseal(sealed)
