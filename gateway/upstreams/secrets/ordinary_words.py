"""Passwords that are ordinary words. Hiding `postgres` everywhere would garble results, and protect nothing."""

import re
from collections.abc import Collection, Iterator

from gateway.upstreams.secrets.sensitivity import names_secret, secrets_in

# A name and a value.
Setting = tuple[str, str]

# Default passwords, placeholders, and what tools are named after. Any other word may be a secret, and stays hidden.
_WELL_KNOWN = re.compile(
    r"postgres(ql)?|mysql|mariadb|mongo(db)?|redis|neo4j|oracle|elastic(search)?|clickhouse|cassandra|sqlite|mssql"
    r"|rabbit(mq)?|minio(admin)?|grafana|airflow|supabase|influxdb|docker|admin(istrator)?|root|guest|user(name)?"
    r"|system|manager|master|default|public|private|local(host)?|develop(ment|er)?|staging|prod(uction)?|test(ing)?"
    r"|demo|example|sample|dummy|fake|changeme|pass(word)?|secret|token|login|1234(5|56|5678)?|data(base)?|server"
    r"|service|(query|search|read|write|list|create|update|delete|table|schema|file|note|order|issue|page|project)s?",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z]{4,12}")
_URL = re.compile(r"(?<![\w+.-])([\w+.-]+)://([^/?#@\s:]*):([^/?#\s]+)@([^?#\s\"']*)[^\s\"']*")
_NAMES_SOMETHING = re.compile(r"(user|username|database|db|name|host)$", re.IGNORECASE)


def texts_to_hide(settings: Collection[Setting]) -> set[str]:
    """Every secret in a server's settings. An ordinary word is hidden only as part of the setting that holds it."""
    ordinary, hidden = ordinary_passwords(settings), set()
    for name, value in settings:
        secrets = secrets_in(name, value)
        hidden |= secrets - ordinary
        hidden.update(text for word in secrets & ordinary for text in _in_context(word, name, value))
    return hidden


def ordinary_passwords(settings: Collection[Setting]) -> set[str]:
    """Those that are well known, or are also the name of the user, the host or the database."""
    secrets = {secret for setting in settings for secret in secrets_in(*setting)}
    public = {word for setting in settings for word in _names_in(*setting) if _WORD.fullmatch(word)}
    return {secret for secret in secrets if secret in public or _WELL_KNOWN.fullmatch(secret)}


def _names_in(name: str, value: str) -> Iterator[str]:
    if _NAMES_SOMETHING.search(name) and not names_secret(name):
        yield value
    for scheme, user, _, address in _URL.findall(value):
        yield from re.split(r"[+:/]", f"{scheme}:{user}:{address}")


def _in_context(word: str, name: str, value: str) -> Iterator[str]:
    if value != word:
        yield value
    elif name:
        yield from (f"{name}={word}", f'"{name}": "{word}"', f'"{name}":"{word}"')
    for url in _URL.finditer(value):
        yield from (url[0], f"{url[2]}:{url[3]}@")
    yield from re.findall(rf"(?<![\w-])[\w-]+={re.escape(word)}", value)
