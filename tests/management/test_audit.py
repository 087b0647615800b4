import hashlib
import io
import json
import re
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from gateway.audit.log import Kind, locked_log, read_head
from gateway.models import Payload

AWKWARD = "zoë\u2028\x9b\u202e\n"


@pytest.fixture(autouse=True)
def three_calls(site):
    with locked_log() as log:
        for number in range(3):
            log.append(Kind.CALL, tool=AWKWARD, payload={"number": number})


def export(*, terminal=False):
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8" if terminal else "ascii", newline="\r\n")
    out.isatty = lambda: terminal
    call_command("audit", "export", stdout=out)
    out.flush()
    return out.buffer.getvalue()


def test_the_verifier_in_the_manual_accepts_an_export_whatever_the_locale(site):
    manual = (Path(__file__).parents[2] / "docs" / "audit.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    assert names["verify"](io.BytesIO(export())) == read_head().hash
    assert f"3 entries.\nHead: {read_head().hash}" in site.command("audit", "verify")


def test_an_entry_holds_the_salted_digest_of_its_payload_and_not_the_payload():
    entry, payload = json.loads(export().split(b"\n")[0]), Payload.objects.get(seq=1)
    assert entry["digest"] == hashlib.sha256(bytes.fromhex(payload.salt) + b'{"number":0}').hexdigest()
    assert b"number" not in export()


def test_on_a_terminal_an_export_is_escaped():
    shown = export(terminal=True).decode().splitlines()
    assert all(line.isprintable() for line in shown)
    assert [json.loads(line)["tool"] for line in shown] == [AWKWARD] * 3


def test_verify_fails_with_status_1_and_names_the_first_bad_entry(site):
    Payload.objects.filter(seq__gt=1).update(body="{}")
    with pytest.raises(CommandError, match="Entry 2 ") as failure:
        site.command("audit", "verify")
    assert failure.value.returncode == 1


def test_an_export_verifies_as_a_file_even_with_a_bom_and_crlf(site):
    path = site.folder / "log.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + export().replace(b"\n", b"\r\n"))
    assert site.command("audit", "verify", path) == site.command("audit", "verify")
    path.write_bytes(export().replace(b"zo", b"Zo", 1))
    for file, status, message in ((path, 1, "Entry 1 "), (site.folder / "absent", 2, "Cannot read")):
        with pytest.raises(CommandError, match=message) as failure:
            site.command("audit", "verify", file)
        assert failure.value.returncode == status
