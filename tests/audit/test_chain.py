import pytest

from gateway.audit.chain import GENESIS, Verification, entry_hash, verify_chain


def chain(length):
    lines, prev = [], GENESIS
    for seq in range(1, length + 1):
        lines.append(f'{{"seq":{seq},"prev":"{prev}","kind":"call"}}'.encode())
        prev = entry_hash(lines[-1])
    return lines


def test_an_entry_hash_is_the_rfc_6962_leaf_hash():
    assert entry_hash(b"") == "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d"


def test_an_empty_log_verifies():
    assert verify_chain([]) == Verification(0, GENESIS)


def test_no_byte_can_change_without_breaking_the_chain_or_moving_its_head():
    lines = chain(3)
    whole, head = b"\n".join(lines), verify_chain(lines).head
    for place in range(len(whole)):
        changed = bytearray(whole)
        changed[place] ^= 1
        result = verify_chain(bytes(changed).split(b"\n"))
        assert not result or (result.head != head and place > whole.rindex(b"\n"))


def test_entries_cannot_change_places():
    first, second, third = chain(3)
    assert verify_chain([first, third, second]).fault.startswith("Entry 2 is missing or out of place")


@pytest.mark.parametrize(
    "line",
    [b"", b"7", b"[" * 100_000, chain(1)[0].replace(b":1,", b":true,"), chain(1)[0].decode().encode("utf-16")],
    ids=["empty", "number", "deep", "boolean seq", "utf-16"],
)
def test_a_line_that_is_not_an_entry_is_a_fault(line):
    assert verify_chain([line]).fault.startswith("Entry 1 is not")


@pytest.mark.parametrize(
    "value",
    [b'"\xff"', b"[" * 100_000, b"[1,]", b"nul", b'"\\q"', b"1\n"],
    ids=["bad UTF-8", "deep", "comma", "word", "escape", "line break"],
)
def test_damage_in_a_field_that_verification_skips_is_a_fault(value):
    start = chain(1)[0].removesuffix(b"}") + b',"message":'
    assert verify_chain([start + b"1}"])
    assert verify_chain([start + value + b"}"]).fault.startswith("Entry 1 is not")
