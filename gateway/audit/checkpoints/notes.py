"""Checkpoints as signed notes: c2sp.org/tlog-checkpoint and c2sp.org/signed-note, with Ed25519."""

import re
from base64 import b64decode, b64encode
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

_ED25519 = b"\x01"
_NAME = r"[^\s+\x00-\x1f]+"
_BASE64 = r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_KEY = re.compile(rf"({_NAME})\+([0-9a-f]{{8}})\+([A-Za-z0-9+/]{{44}})")
_SIGNATURE = re.compile(rf"— ({_NAME}) ({_BASE64})")
_LINE = r"[^\x00-\x1f]+\n"
_NOTE = re.compile(
    rf"(?P<text>(?P<origin>{_LINE})(?P<size>0|[1-9][0-9]{{0,18}})\n(?P<root>[A-Za-z0-9+/]{{43}}=)\n(?:{_LINE})*)"
    rf"\n(?P<signatures>(?:{_SIGNATURE.pattern}\n)+)"
)


class Unreadable(Exception):
    """The text is not in the format. The message completes a sentence that names it."""


class Untrusted(Exception):
    """The note is in the format, and no key that is trusted vouches for it."""


@dataclass(frozen=True, slots=True)
class TreeHead:
    """What a checkpoint says."""

    origin: str
    size: int
    root: bytes


@dataclass(frozen=True, slots=True)
class VerifierKey:
    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> "VerifierKey":
        if (match := _KEY.fullmatch(text)) and str(key := cls(match[1], b64decode(match[3])[1:])) == text:
            return key
        raise Unreadable("is not a verifier key, as `govsite audit key` prints it")

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.public)}"


class SigningKey:
    def __init__(self, name: str, seed: bytes) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = VerifierKey(name, self._private.public_key().public_bytes_raw())

    @classmethod
    def parse(cls, text: str) -> "SigningKey":
        match = _KEY.fullmatch(text.removeprefix("PRIVATE+KEY+"))
        if match and (key := cls(match[1], b64decode(match[3])[1:])).secret() == text:
            return key
        raise Unreadable("does not begin with a signing key")

    def secret(self) -> str:
        seed = to_base64(_ED25519 + self._private.private_bytes_raw())
        return f"PRIVATE+KEY+{self.verifier.name}+{self.verifier.id.hex()}+{seed}"

    def sign(self, size: int, root: bytes) -> str:
        name = self.verifier.name
        text = f"{name}\n{size}\n{to_base64(root)}\n"
        return f"{text}\n— {name} {to_base64(self.verifier.id + self._private.sign(text.encode()))}\n"


def open_checkpoint(note: str, keys: Collection[VerifierKey]) -> TreeHead:
    """What the note says, if one of `keys` has signed it under its own name. Other keys' signatures are ignored."""
    match = _parsed(note)
    head, vouched = claim_of(note), False
    for name, encoded in _SIGNATURE.findall(match["signatures"]):
        signature = b64decode(encoded)
        for key in keys:
            if (key.name, key.id) == (name, signature[:4]):
                try:
                    Ed25519PublicKey.from_public_bytes(key.public).verify(signature[4:], match["text"].encode())
                except InvalidSignature:
                    raise Untrusted("has been changed since it was signed") from None
                vouched = vouched or name == head.origin
    if not vouched:
        raise Untrusted("is signed by another key")
    return head


def claim_of(note: str) -> TreeHead:
    """What the note says, whoever signed it. It is a reason to doubt a log, and never to trust one."""
    match = _parsed(note)
    return TreeHead(match["origin"][:-1], int(match["size"]), b64decode(match["root"]))


def to_base64(value: bytes) -> str:
    return b64encode(value).decode()


def _parsed(note: str) -> re.Match[str]:
    if match := _NOTE.fullmatch(note):
        return match
    raise Unreadable("is not a checkpoint, as `govsite audit checkpoint` prints it")
