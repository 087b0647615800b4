"""Appending to the log. The log is the lock: governed state changes only inside `locked_log()`."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, TypeVar

from django.db import transaction
from django.utils import timezone

from gateway.audit.chain import SALT_BYTES, entry_hash, salted_digest
from gateway.costs.ahead import grows_with
from gateway.costs.records import Record
from gateway.models.prepared import database, execute, fetch, insert, one_cursor, stored_time
from gateway.models.sealing import seal
from gateway.policy.values import Json, dump_any_size, encode

T = TypeVar("T")

INDEXED = ("agent", "run", "tool", "verdict", "approval", "action")

# Plain SQL, because these statements are on the path of every call and the ORM would double their cost.
_READ_HEAD = "SELECT seq, hash, policy_version, policy_digest FROM gateway_loghead WHERE id = 1"
_MOVE_HEAD = "UPDATE gateway_loghead SET seq = %s, hash = %s, policy_version = %s, policy_digest = %s WHERE id = 1"
_LATEST = "SELECT line FROM gateway_auditentry WHERE approval = %s AND seq <= %s ORDER BY seq DESC LIMIT 1"
_ENTRIES = f"gateway_auditentry (seq, line, at, kind, {', '.join(INDEXED)})"
_PAYLOADS = "gateway_payload (seq, salt, body, sealed)"
# Larger payloads get a statement each, so that none grows past what the database takes.
_SMALL_PAYLOAD = 65536
_SALTS_AT_ONCE = 256


class Kind(StrEnum):
    """These values are stored in audit entries, so they never change."""

    CALL = "call"
    OUTCOME = "outcome"
    RELEASE = "release"
    VOTE = "vote"
    EDIT = "edit"
    UNDO = "undo"
    APPROVAL = "approval"
    ALLOWANCE = "allowance"
    ACTION = "action"
    HOLD = "hold"
    RUN = "run"
    POLICY = "policy"
    ACCOUNT = "account"
    SERVER = "server"
    KEYS = "keys"
    RESTORE = "restore"
    SIGNER = "signer"
    ERASURE = "erasure"
    UNAUTHENTICATED = "unauthenticated"


# Their payload is a call's arguments, and is not sealed.
WITH_ARGUMENTS = (Kind.CALL, Kind.RELEASE, Kind.EDIT)


class Head(Record, frozen=True):
    seq: int
    hash: str
    policy_version: int
    policy_digest: str


def read_head(*, lock: bool = False) -> Head:
    # On SQLite the transaction itself is the lock.
    suffix = " FOR UPDATE" if lock and database().features.has_select_for_update else ""
    return Head(*fetch(_READ_HEAD + suffix)[0])


# Drawn many at a time, since each draw gives up the GIL.
_salts: list[str] = []
os.register_at_fork(after_in_child=_salts.clear)


@grows_with(0)
def _salt_and_digest(body: str) -> tuple[str, str]:
    """Worked out ahead, equal bodies in one transaction share a salt. That tells only that they are equal."""
    try:
        salt = _salts.pop()
    except IndexError:
        salt, *spare = os.urandom(SALT_BYTES * _SALTS_AT_ONCE).hex(" ", SALT_BYTES).split()
        _salts.extend(spare)
    return salt, salted_digest(salt, body)


class Log:
    """The log while one transaction holds its head. Entries are written as that transaction ends."""

    def __init__(self, head: Head) -> None:
        self.head = head
        self.now = timezone.now()
        self._at = f"{self.now.isoformat(timespec='microseconds')[:26]}Z"
        self._stored_at = stored_time(self.now)
        self._entries: list[tuple[Any, ...]] = []
        self._payloads: list[tuple[Any, ...]] = []
        self._cached: dict[Hashable, tuple[Any, Callable[[Any], object] | None]] = {}

    @property
    def next_seq(self) -> int:
        return self.head.seq + 1

    def append(self, kind: Kind, *, payload: Json = None, sealed: bool = False, **fields: Json) -> int:
        """Add an entry and return its number. Empty fields are left out, and `payload` is stored beside the log."""
        seq = self.next_seq
        entry = {"seq": seq, "prev": self.head.hash, "at": self._at, "kind": kind}
        entry |= {name: value for name, value in fields.items() if value is not None and value != ""}
        if payload is not None:
            salt, entry["digest"] = _salt_and_digest(body := dump_any_size(payload))
            self._payloads.append((seq, salt, seal(payload) if sealed else body, sealed))
        line, indexed = encode(entry), [str(entry.get(key, "")) for key in INDEXED]
        self._entries.append((seq, line.decode(), self._stored_at, str(kind), *indexed))
        self.head = Head(seq, entry_hash(line), self.head.policy_version, self.head.policy_digest)
        return seq

    def latest_line(self, *, approval: str) -> str:
        """The last entry with this `approval`, written yet or not. Empty if there is none."""
        for _, line, _, _, *indexed in reversed(self._entries):
            if indexed[INDEXED.index("approval")] == approval:
                return str(line)
        return next((str(line) for [line] in fetch(_LATEST, (approval, self.head.seq))), "")

    def set_policy(self, version: int, digest: str) -> None:
        self.head = Head(self.head.seq, self.head.hash, version, digest)

    def cached(self, key: Hashable, load: Callable[[], T], save: Callable[[T], object] | None = None) -> T:
        """A row that the calls of one batch share: loaded once, and saved once as the transaction ends."""
        if key not in self._cached:
            self._cached[key] = (load(), save)
        value: T = self._cached[key][0]
        return value

    def let_go(self) -> None:
        """Save and forget what is cached, so that a query sees it."""
        cached, self._cached = self._cached, {}
        for value, save in cached.values():
            if save:
                save(value)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block raises, its entries go the way of its other changes."""
        self.let_go()
        head, entries, payloads = self.head, len(self._entries), len(self._payloads)
        try:
            with transaction.atomic():
                yield
                self.let_go()
        except BaseException:
            self.head = head
            del self._entries[entries:], self._payloads[payloads:]
            self._cached.clear()
            raise

    def write(self) -> None:
        self.let_go()
        if not self._entries:
            return
        insert(_ENTRIES, self._entries)
        insert(_PAYLOADS, [row for row in self._payloads if len(row[2]) <= _SMALL_PAYLOAD])
        insert(_PAYLOADS, [row for row in self._payloads if len(row[2]) > _SMALL_PAYLOAD], at_once=1)
        execute(_MOVE_HEAD, (self.head.seq, self.head.hash, self.head.policy_version, self.head.policy_digest))


_open = threading.local()
_committing = threading.Event()


def await_commit(seconds: float) -> None:
    """Until a transaction of this process begins to commit. Its callers then wait for the disk, and the GIL is free."""
    _committing.clear()
    _committing.wait(seconds)


def holds_log() -> bool:
    """Whether this thread is inside `locked_log()`."""
    return getattr(_open, "log", None) is not None


def current_head() -> Head:
    """With what this thread has appended, if it holds the log. The stored head moves only as that transaction ends."""
    log: Log | None = getattr(_open, "log", None)
    return log.head if log else read_head()


@contextmanager
def locked_log() -> Iterator[Log]:
    """One transaction that holds the log's head, in the caller's own thread. Inside another, it is a savepoint."""
    if (log := getattr(_open, "log", None)) is not None:
        with log.savepoint():
            yield log
        return
    with transaction.atomic(), one_cursor():
        log = _open.log = Log(read_head(lock=True))
        try:
            yield log
            log.write()
            if not _committing.is_set():
                _committing.set()
        finally:
            _open.log = None
