import io
import json
import re
from pathlib import Path

import pytest
from django.core.management import CommandError

from gateway.audit.checkpoints.notes import SigningKey, claim_of
from gateway.models import Checkpoint
from tests.audit.forgery import add_calls, rechained


@pytest.fixture
def evidence(site):
    """The files that an auditor is given."""
    add_calls(7)
    for name in ("export", "key", "checkpoint"):
        (site.folder / name).write_text(site.command("audit", name))
    return "--log", site.folder / "export", "--key", site.folder / "key", "--checkpoint", site.folder / "checkpoint"


def refusal(site, *arguments):
    with pytest.raises(CommandError) as failure:
        site.command("audit", "verify", *arguments)
    return failure.value.returncode, str(failure.value)


def manual():
    names = {}
    for code in re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/audit.md").read_text(), re.DOTALL
    ):
        exec(code, names)
    return names


def test_an_export_verifies_where_there_is_no_installation_and_makes_none(site, evidence):
    elsewhere = {"GOVSITE_HOME": str(site.folder / "absent"), "GOVSITE_DATABASE_URL": "not a database"}
    result = site.run("audit", "verify", *evidence, env=elsewhere)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Checkpoints cover the first 7" in result.stdout
    assert not (site.folder / "absent").exists()


def test_each_change_to_an_export_is_caught_and_two_of_them_only_by_a_checkpoint(site, evidence):
    log = evidence[1]
    lines = log.read_text().splitlines()
    for changed, fault, needs_checkpoint in [
        ([*lines[:2], lines[2].replace('"no"', '"ok"'), *lines[3:]], "Entry 3 does not have the hash", False),
        (lines[:2] + lines[3:], "Entry 3 is missing", False),
        ([*lines[:2], lines[3], lines[2], *lines[4:]], "Entry 3 is missing or out of place", False),
        ([*lines[:6], lines[6].replace('"no"', '"ok"')], "has been rewritten", True),
        (lines[:5], "Entry 6 is missing: a checkpoint covers 7", True),
        ([], "Entry 1 is missing", True),
        (rechained(lines), "has been rewritten", True),
    ]:
        log.write_text("".join(f"{line}\n" for line in changed))
        status, message = refusal(site, *evidence)
        assert (status, fault in message) == (1, True), message
        if needs_checkpoint:
            assert "No checkpoint was checked" in site.command("audit", "verify", log)


def test_files_saved_with_a_bom_and_crlf_verify_and_bad_ones_are_named(site, evidence):
    log, key, checkpoint = evidence[1::2]
    clean = site.command("audit", "verify", *evidence[:3], key.read_text(), *evidence[4:])
    for path in (log, key, checkpoint):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert site.command("audit", "verify", *evidence) == clean
    assert refusal(site, *evidence[:4])[0] == refusal(site, *evidence[:2], *evidence[4:])[0] == 2
    assert refusal(site, *evidence[:5], log) == (
        2,
        f"{log} is not a checkpoint, as `govsite audit checkpoint` prints it.",
    )
    secret = (site.home / "secrets/checkpoint-key").read_text().strip()
    status, message = refusal(site, *evidence[:3], secret, *evidence[4:])
    assert (status, secret in message) == (2, False)
    checkpoint.write_bytes(checkpoint.read_bytes().replace(b"\n7\r", b"\n6\r"))
    assert refusal(site, *evidence) == (1, f"{checkpoint} does not verify: it has been changed since it was signed.")


def test_rotation_is_logged_and_keeps_old_checkpoints_valid(site, evidence):
    old, new = evidence[3].read_text().strip(), site.command("audit", "key", "--rotate").strip()
    assert [(entry["was"], entry["verifier"]) for entry in site.entries(kind="signer")] == [(old, new)]
    assert site.command("audit", "key", "--all").split() == [new, old]
    evidence[1].write_text(site.command("audit", "export"))
    (later := site.folder / "later").write_text(site.command("audit", "checkpoint"))
    assert "cover the first 7" in site.command("audit", "verify", *evidence)
    assert "signed by another key" in refusal(site, *evidence, "--checkpoint", later)[1]
    assert "cover the first 8" in site.command("audit", "verify", *evidence, "--checkpoint", later, "--key", new)


def test_the_verifier_in_the_manual_accepts_a_checkpoint(evidence):
    log, key, checkpoint = (path.read_bytes() for path in evidence[1::2])
    names = manual()
    leaves = [names["leaf"](line) for line in io.BytesIO(log)]
    assert names["open_note"](checkpoint.decode(), key.decode().strip()) == (7, names["root"](leaves))


def test_a_receipt_proves_the_call_policy_vote_and_outcome_and_nothing_that_is_changed(site):
    site.apply()
    ada, writer = site.user("ada", "approvers"), site.caller("writer")
    writer.call("put", key="k", value="zoë")
    call = site.entries(kind="call")[0]
    site.vote(call["approval"], ada, note="fine")
    writer.call("govsite_check_approval", id=call["approval"], wait_seconds=20)
    path, key = site.folder / "receipt", site.command("audit", "key").strip()
    path.write_text(text := site.command("audit", "receipt", call["action"]))
    report = site.command("audit", "verify", "--receipt", path, "--key", key)
    assert {"policy", "call", "vote", "release", "outcome"} <= {line.split()[2] for line in report.splitlines()[1:]}
    assert 'actor="ada"' in report
    assert "zoë" in text and "zoë" not in site.command("audit", "receipt", call["approval"], "--no-payloads")

    receipt, names = json.loads(text), manual()
    size, root = names["open_note"](receipt["checkpoint"], key)
    for each in receipt["entries"]:
        index = json.loads(each["line"])["seq"] - 1
        assert names["climb"](names["leaf"](each["line"].encode()), index, size, each["proof"]) == root

    proof = receipt["entries"][0]["proof"][0]
    for old, new in (("zoë", "zoe"), (r"\"ada\"", r"\"eve\""), (proof, "A" * 43 + "="), ('"id": "', '"id": "x')):
        assert old in text
        path.write_text(text.replace(old, new))
        assert refusal(site, "--receipt", path, "--key", key)[0] == 1, old
    # The same bytes are hashed when the start of a body is passed off as the end of its salt.
    payload = next(each["payload"] for each in receipt["entries"] if "payload" in each)
    payload.update(salt=payload["salt"] + payload["body"][:5].encode().hex(), body=payload["body"][5:])
    path.write_text(json.dumps(receipt))
    assert "damaged proof or salt" in refusal(site, "--receipt", path, "--key", key)[1]
    with pytest.raises(CommandError, match="no action or approval"):
        site.command("audit", "receipt", "act_absent")


def test_a_stored_checkpoint_that_another_key_signed_is_not_reported_as_cover(site, evidence):
    (site.home / "last-checkpoint").unlink()
    assert "Checkpoints cover the first 7" in site.command("audit", "verify")
    head = claim_of(Checkpoint.objects.get().note)
    Checkpoint.objects.update(note=SigningKey(head.origin, bytes(32)).sign(head.size, head.root))
    assert "No checkpoint was checked" in site.command("audit", "verify")


def test_the_manual_names_the_fields_of_entries(site):
    site.apply(tools={"echo": {"labels": ["untrusted"]}}, budgets=[{"name": "writes", "tools": ["put"], "limit": 9}])
    ada, writer = site.user("ada", "approvers"), site.caller("writer")
    writer.call("echo", page="the handbook")
    writer.call("absent")
    site.vote(approval := writer.call("put", key="a", value="new").approval, ada)
    writer.call("govsite_check_approval", id=approval, wait_seconds=20)
    names = {name for entry in site.entries() for name in entry}
    text = (Path(__file__).parents[2] / "docs/audit.md").read_text()
    assert {"labels", "budgets"} <= names
    assert [name for name in names if f"`{name}`" not in text] == []
