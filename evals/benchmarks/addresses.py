"""The address of every page, taken from the URL configuration, so that a new page cannot be left out of a check."""

from collections.abc import Iterable, Iterator, Mapping

from django.urls import URLPattern, URLResolver, get_resolver, reverse


def addresses(samples: Mapping[str, object]) -> dict[str, str]:
    """By name, without Django's admin. `samples` has a value for each parameter, as `parameter` or `page.parameter`."""
    found = {}
    for name, pattern in _patterns(get_resolver().url_patterns, ""):
        given = {each: samples.get(f"{name}.{each}") or samples[each] for each in pattern.pattern.regex.groupindex}
        found[name] = reverse(name, kwargs=given)
    return found


def _patterns(patterns: Iterable[URLPattern | URLResolver], prefix: str) -> Iterator[tuple[str, URLPattern]]:
    for pattern in patterns:
        if isinstance(pattern, URLPattern):
            yield f"{prefix}{pattern.name}", pattern
        elif pattern.namespace != "admin":
            yield from _patterns(pattern.url_patterns, f"{pattern.namespace}:" if pattern.namespace else prefix)
