from hashlib import sha256

import pytest

from gateway.audit.checkpoints.notes import SigningKey, TreeHead, Unreadable, Untrusted, VerifierKey, open_checkpoint
from gateway.audit.merkle import Tree, inclusion_proofs, leaf_hash, root_from

LEAVES = [leaf_hash(bytes([number])) for number in range(20)]
KEY, OTHER = SigningKey("example.com/log", bytes(32)), SigningKey("example.com/log", bytes(range(32)))


def by_definition(leaves):
    if len(leaves) < 2:
        return leaves[0] if leaves else sha256().digest()
    split = max(2**power for power in range(8) if 2**power < len(leaves))
    return sha256(b"\x01" + by_definition(leaves[:split]) + by_definition(leaves[split:])).digest()


def test_the_root_at_every_size_is_that_of_rfc_6962():
    tree = Tree()
    for size, leaf in enumerate(LEAVES):
        assert (tree.root(), tree.is_well_formed()) == (by_definition(LEAVES[:size]), True)
        tree.append(leaf)


def test_a_proof_leads_to_the_root_from_its_own_place_and_no_other():
    for size in range(1, len(LEAVES)):
        root = by_definition(LEAVES[:size])
        for index in range(size):
            proof = inclusion_proofs(iter(LEAVES), size, [index, 0])[index]
            assert [at for at in range(-1, size + 1) if root_from(LEAVES[index], at, size, proof) == root] == [index]
            assert root_from(LEAVES[index], index, size, [root, *proof]) is None


def test_a_note_opens_only_as_it_was_signed_and_ignores_other_keys():
    note = KEY.sign(5, LEAVES[0])
    cosigned = note + OTHER.sign(5, LEAVES[0]).rpartition("\n\n")[2]
    assert open_checkpoint(cosigned, [KEY.verifier]) == TreeHead("example.com/log", 5, LEAVES[0])
    for changed, key in ((note.replace("\n5\n", "\n6\n"), KEY), (note, OTHER)):
        with pytest.raises(Untrusted):
            open_checkpoint(changed, [key.verifier])
    for malformed in ("", note.replace("\n5\n", "\n05\n"), note.partition("—")[0]):
        with pytest.raises(Unreadable):
            open_checkpoint(malformed, [KEY.verifier])


def test_a_key_is_read_back_only_with_its_own_id():
    assert VerifierKey.parse(str(KEY.verifier)) == SigningKey.parse(KEY.secret()).verifier == KEY.verifier
    for text in (str(KEY.verifier).replace("log", "gol"), KEY.secret()):
        with pytest.raises(Unreadable):
            VerifierKey.parse(text)
