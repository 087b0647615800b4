"""Signing checkpoints. Each extends the one before, so only new entries are hashed, and no two can disagree."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from gateway.audit import alarms
from gateway.audit.chain import GENESIS, Verification, verify_chain
from gateway.audit.checkpoints import keyring
from gateway.audit.checkpoints.keyring import CannotSign, Keyring
from gateway.audit.checkpoints.notes import TreeHead, Unreadable, Untrusted, claim_of, open_checkpoint
from gateway.audit.log import Kind, locked_log, read_head
from gateway.audit.merkle import Tree
from gateway.audit.stored import lines, verify_head, verify_log
from gateway.models import Alarm, Checkpoint

_AFRESH = "`govsite audit key --rotate --new-origin` starts a new series of checkpoints."


def latest() -> Checkpoint | None:
    return Checkpoint.objects.first()


def current_keys() -> Keyring:
    """The first use makes the key."""
    if keys := keyring.load():
        return keys
    with locked_log():
        if (keys := keyring.load()) is None and latest():
            raise CannotSign(
                f"This log's checkpoints are signed with a key that is not in {keyring.key_file()}. "
                f"Copy it there. If it is lost, {_AFRESH}"
            )
        return keys or keyring.renew(None, keep_origin=False)


def make() -> Checkpoint:
    """A checkpoint of the whole log: the last one, if nothing has changed. The log is not locked while it is hashed."""
    try:
        checkpoint = _make()
    except CannotSign as error:
        alarms.record(Alarm.Check.CHECKPOINT, passed=False, fault=str(error))
        raise
    alarms.record(Alarm.Check.CHECKPOINT, passed=True)
    return checkpoint


def _make() -> Checkpoint:
    while True:
        # In this order, each is at least as new as the one before it.
        signed, previous, keys = keyring.last_signed(), latest(), current_keys()
        tree = _tree_of(previous, keys) if previous else Tree()
        _extend(tree, [head for head in signed if head.size >= tree.size])
        if previous and (previous.size, previous.key) == (tree.size, str(keys.signer.verifier)):
            return previous
        with locked_log() as log:
            if latest() == previous and current_keys().verifiers == keys.verifiers:
                return _sign(tree, keys, log.now)


def rotate(actor: str, *, new_origin: bool = False) -> Checkpoint:
    """A new origin is a new log to every verifier, so it alone may disagree with earlier checkpoints."""
    tree = Tree()
    if new_origin:
        _extend(tree, ())
    else:
        make()
    with locked_log() as log:
        old = keyring.load()
        new = keyring.renew(old, keep_origin=not new_origin)
        was = old and str(old.signer.verifier)
        log.append(Kind.SIGNER, actor=actor, verifier=str(new.signer.verifier), was=was)
        if new_origin:
            _sign(tree, new, log.now)
    return make()


def verify_installation(
    given: Collection[TreeHead] = (), progress: Callable[[int], None] | None = None
) -> tuple[Verification, list[TreeHead]]:
    """The log against its newest checkpoint, the last that this machine signed, and any others.

    While its alarm stands, a checkpoint that it once disagreed with is among them, unless a new origin has begun.
    It returns those that can be trusted too. Whoever rewrites the database can put a checkpoint of their own in it.
    """
    earlier = alarms.standing(Alarm.Check.VERIFY)
    result, trusted = _verify(given, alarms.contradicted(earlier), progress)
    # One that nobody vouches for must not outlast its row.
    remembered = result.checkpoint if result.checkpoint in trusted else None
    alarms.record_whole_check(replace(result, checkpoint=remembered), earlier=earlier)
    return result, trusted


def _verify(
    given: Collection[TreeHead], contradicted: TreeHead | None, progress: Callable[[int], None] | None
) -> tuple[Verification, list[TreeHead]]:
    try:
        trusted, newest = [*given, *keyring.last_signed()], latest()
        against = [*trusted, claim_of(newest.note)] if newest else [*trusted]
        keys = keyring.load() if newest or contradicted else None
        if contradicted and (keys is None or keys.signer.verifier.name == contradicted.origin):
            against.append(contradicted)
        if newest and keys:
            with suppress(Untrusted):
                trusted.append(open_checkpoint(newest.note, keys.verifiers))
    except Unreadable:
        return Verification(0, GENESIS, "The newest checkpoint in the database is damaged."), []
    except CannotSign as error:
        return Verification(0, GENESIS, str(error)), []
    return verify_log(against=against, progress=progress), trusted


def _tree_of(checkpoint: Checkpoint, keys: Keyring) -> Tree:
    try:
        head = open_checkpoint(checkpoint.note, keys.verifiers)
        tree = Tree(head.size, [bytes.fromhex(node) for node in checkpoint.frontier.split()])
        if not (tree.is_well_formed() and tree.root() == head.root):
            raise ValueError
    except (Unreadable, Untrusted, ValueError) as error:
        problem = "does not match the hashes stored with it" if isinstance(error, ValueError) else error
        raise CannotSign(
            f"Nothing was signed: the newest checkpoint {problem}. Check that every machine has the same "
            f"{keyring.key_file()}, and run `govsite audit verify`. Once the cause is known, {_AFRESH}"
        ) from None
    return tree


def _extend(tree: Tree, against: Collection[TreeHead]) -> None:
    head = read_head()
    result = verify_chain(lines(after=tree.size, through=head.seq), against=against, tree=tree)
    found = result and verify_head(head)
    if found and (result.entries, result.head) != (head.seq, head.hash):
        found = replace(result, fault="The log no longer has the entries that the last checkpoint covers.")
    if not found:
        # The next checkpoint may be signed, since it looks only at what is new. That must not end the matter.
        alarms.record_part_check(found)
        raise CannotSign(
            f"Nothing was signed. {found.fault} "
            f"Run `govsite audit verify`. If an older backup was restored on purpose, {_AFRESH}"
        )


def _sign(tree: Tree, keys: Keyring, at: datetime) -> Checkpoint:
    note = keys.signer.sign(tree.size, tree.root())
    keyring.remember(note)
    frontier = " ".join(node.hex() for node in tree.frontier)
    return Checkpoint.objects.create(size=tree.size, note=note, key=str(keys.signer.verifier), frontier=frontier, at=at)
