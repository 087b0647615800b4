"""Policy versions as they are stored. The log records one digest for each, and all the rest hangs from it.

A version's document gives the digest of the document before it, the keys that it changes, and the digest of its
snapshot. A snapshot gives the digest of each section, and the pins give that of each definition. Snapshots, sections
and definitions are parts, each stored once. Whatever is read here is checked against the digest that led to it.

Earlier releases stored a version whole, with every key and definition in its document. The last such is the `base`.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from gateway.audit.log import Kind, Log
from gateway.models import PolicyPart, PolicyVersion
from gateway.models.prepared import insert
from gateway.policy.values import Json, JsonObject
from gateway.policy.written.specs import KeySpec, PinSpec, Snapshot

# JSON has no line break inside a string. A section that was stored with none reads as one line of many items.
_BETWEEN_ITEMS = ",\n"
_first_value = json.JSONDecoder().raw_decode


class PolicyTampered(Exception):
    """What is stored of a policy version is not what the log recorded."""


class VersionDocument(BaseModel):
    """One that was stored whole has only `keys` of these."""

    base: int = 0
    previous: str = ""
    snapshot: str = ""
    # None revokes a key.
    keys: dict[str, KeySpec | None] = {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Version:
    number: int = 0
    digest: str = ""
    base: int = 0
    # The digest of a part, or of the base's document.
    snapshot: str = ""
    # All keys and consents that are not revoked, by id.
    keys: dict[str, KeySpec] = field(default_factory=dict)


class Part(NamedTuple):
    # The very section that it was made of.
    items: object
    digest: str
    # By digest, what may not be stored yet of it and its definitions.
    texts: dict[str, str]


# By section.
Parts = dict[str, Part]


def document_digest(document: str) -> str:
    return hashlib.sha256(document.encode()).hexdigest()


def append_version(
    log: Log,
    last: Version,
    snapshot: Snapshot | None,
    keys: Mapping[str, KeySpec | None],
    *,
    actor: str,
    summary: str = "",
    earlier: Snapshot | None = None,
    ready: Parts | None = None,
    **fields: Json,
) -> int:
    """Put the version after `last` in force, and return its number. With no snapshot, only these keys change.

    `earlier` and `ready` are as for `write_out`.
    """
    number = last.number + 1
    if snapshot is None and not last.snapshot:
        snapshot = Snapshot()
    text = VersionDocument(
        base=last.base,
        previous=last.digest,
        snapshot=_store(write_out(snapshot, last, earlier, ready)) if snapshot else last.snapshot,
        keys=dict(keys),
    ).model_dump_json(exclude_defaults=True)
    digest = document_digest(text)
    log.set_policy(number, digest)
    entry: JsonObject = {"policy": number, "policy_digest": digest, "actor": actor, "summary": summary, **fields}
    seq = log.append(Kind.POLICY, **entry)
    PolicyVersion.objects.create(version=number, document=text, actor=actor, summary=summary, at=log.now, seq=seq)
    return number


def write_out(snapshot: Snapshot, last: Version, earlier: Snapshot | None, ready: Parts | None = None) -> Parts:
    """The costly half of storing a snapshot, which needs no lock. `ready` is its result on the same `earlier`.

    `earlier` is the snapshot of `last`. A section that the two share keeps the digest that the log vouches for. Its
    text is not read, so a changed one gains nothing, and is still refused by whoever does read it.
    """
    was, parts = _listing(last.snapshot) if earlier else {}, {}
    for section, items in snapshot:
        if ready and section in ready and ready[section].items is items:
            parts[section] = ready[section]
        elif section in was and items is getattr(earlier, section):
            parts[section] = Part(items, was[section], {})
        elif section == "pins":
            old, stored = (earlier.pins, _values([was["pins"]], last)[0]) if earlier and was else ({}, {})
            parts[section] = _pins_part(items, old, stored)
        elif section != "keys":
            parts[section] = _section_part(items, snapshot.model_dump(mode="json", include={section})[section])
    return parts


def read_version(number: int, digest: str, known: Version | None = None) -> Version:
    """Of the documents before it, only those after `known` are read, if it does descend from that one."""
    if number == 0:
        return Version()
    newest = _checked(number, _texts(number, number).get(number), digest)
    if known is None or not newest.snapshot or not newest.base <= known.number < number:
        known = Version()
    first = known.number + 1 if known.number else newest.base or 1
    documents = [newest]
    if newest.snapshot:
        texts = _texts(first, number - 1) if first < number else {}
        for each in range(number - 1, first - 1, -1):
            documents.append(_checked(each, texts.get(each), documents[-1].previous))
    if known.number and documents[-1].previous != known.digest:
        return read_version(number, digest)
    keys: dict[str, KeySpec | None] = dict(known.keys)
    for document in reversed(documents):
        keys.update(document.keys)
    return Version(
        number=number,
        digest=digest,
        base=newest.base if newest.snapshot else number,
        snapshot=newest.snapshot or digest,
        keys={key_id: key for key_id, key in sorted(keys.items()) if key},
    )


def read_snapshot(version: Version) -> JsonObject:
    """All that the version holds, with its definitions and its keys, in the form of a `Snapshot`."""
    if version.number == 0:
        return {}
    if (text := _parts([version.snapshot]).get(version.snapshot)) is None:
        text = _texts(version.base, version.base).get(version.base)
        if text is None or document_digest(text) != version.snapshot:
            raise _tampered(version.number)
        sections: JsonObject = from_json(text)
    else:
        digests = from_json(text)
        sections = dict(zip(digests, _values(digests.values(), version), strict=True))
        _fill_in_definitions(sections["pins"].values(), version)
    return sections | {"keys": {key_id: key.model_dump(mode="json") for key_id, key in version.keys.items()}}


def revise_snapshot(earlier: Snapshot, digest: str, version: Version) -> Snapshot | None:
    """The version's snapshot, sharing all that it can with an earlier one. None unless both are stored in parts."""
    if not (was := _listing(digest)) or not (now := _listing(version.snapshot)) or was.keys() != now.keys():
        return None
    sections: JsonObject = {"keys": version.keys}
    for section in (section for section in now if now[section] != was[section]):
        old, new = (text[1:-1].split(_BETWEEN_ITEMS) for text in _found([was[section], now[section]], version))
        # As text, since Python takes `true` for 1 and ignores the order of keys.
        known, held = set(old), vars(earlier)[section]
        items, fresh = {}, []
        for line in filter(None, new):
            if line in known:
                name, _ = _first_value(line)
                items[name] = held[name]
            else:
                items |= (parsed := from_json(f"{{{line}}}"))
                fresh += parsed.values()
        if section == "pins":
            _fill_in_definitions(fresh, version)
        sections[section] = items
    return earlier.revised(sections)


def sections_in(row: PolicyVersion) -> JsonObject:
    """For the history. It is for the caller to ask whether the log records this row."""
    return read_snapshot(read_version(row.version, document_digest(row.document)))


def _fill_in_definitions(pins: Collection[JsonObject], version: Version) -> None:
    for pin, definition in zip(pins, _values([pin["definition"] for pin in pins], version), strict=True):
        pin["definition"] = definition


def _listing(digest: str) -> dict[str, str]:
    """The digest of each section. Empty unless the snapshot is stored in parts."""
    listing: dict[str, str] = from_json(_parts([digest]).get(digest, "{}"))
    return listing


def _store(parts: Parts) -> str:
    listing = _part({section: part.digest for section, part in parts.items()})
    texts = {digest: text for part in (*parts.values(), listing) for digest, text in part.texts.items()}
    stored = _parts(texts)
    insert("gateway_policypart (digest, text)", [(digest, texts[digest]) for digest in texts if digest not in stored])
    return listing.digest


def _part(value: Json) -> Part:
    text = to_json(value).decode()
    return Part(None, digest := document_digest(text), {digest: text})


def _section_part(items: object, dumped: JsonObject) -> Part:
    """Each item has a line, so that a process can tell which have changed without parsing the others."""
    text = "{" + _BETWEEN_ITEMS.join(to_json({name: item}).decode()[1:-1] for name, item in dumped.items()) + "}"
    return Part(items, digest := document_digest(text), {digest: text})


def _pins_part(pins: Mapping[str, PinSpec], old: Mapping[str, PinSpec], stored: JsonObject) -> Part:
    """`stored` is the part that holds the `old` ones."""
    fresh = {name: pin.model_dump(mode="json") for name, pin in pins.items() if pin is not old.get(name)}
    definitions = {name: _part(pin["definition"]) for name, pin in fresh.items()}
    held = stored | {name: pin | {"definition": definitions[name].digest} for name, pin in fresh.items()}
    part = _section_part(pins, {name: held[name] for name in pins})
    for definition in definitions.values():
        part.texts.update(definition.texts)
    return part


def _values(digests: Collection[str], version: Version) -> list[Json]:
    return [from_json(text) for text in _found(digests, version)]


def _found(digests: Collection[str], version: Version) -> list[str]:
    texts = _parts(digests)
    if not texts.keys() >= set(digests):
        raise _tampered(version.number)
    return [texts[digest] for digest in digests]


def _parts(digests: Collection[str]) -> dict[str, str]:
    """Those that are stored."""
    found: dict[str, str] = {}
    for digest, part in PolicyPart.objects.in_bulk(list(digests)).items():
        if document_digest(part.text) != digest:
            raise PolicyTampered(f"The policy's part {digest} has been changed. Restore a backup.")
        found[digest] = part.text
    return found


def _texts(first: int, last: int) -> dict[int, str]:
    return dict(PolicyVersion.objects.filter(version__range=(first, last)).values_list("version", "document"))


def _checked(number: int, text: str | None, digest: str) -> VersionDocument:
    if text is None or document_digest(text) != digest:
        raise _tampered(number)
    return VersionDocument.model_validate_json(text)


def _tampered(number: int) -> PolicyTampered:
    return PolicyTampered(f"Policy version {number} is missing or has been changed. Restore a backup.")
