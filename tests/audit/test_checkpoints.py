import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.core.management import CommandError
from django.db.models import F

from gateway.audit import chain
from gateway.audit.checkpoints import delivery, signing
from gateway.audit.checkpoints.keyring import CannotSign
from gateway.models import Checkpoint, Duty
from gateway.runtime.jobs import periodic
from tests.audit.forgery import add_calls, rewrite, truncate


@pytest.fixture(autouse=True)
def signed(site):
    add_calls(6)
    return signing.make()


@pytest.fixture
def webhook(settings):
    """It fails once, and then accepts."""
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(503 if len(received) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.GOVSITE_CHECKPOINT_URL = f"http://127.0.0.1:{server.server_port}/synthetic-token"
        yield received
        server.shutdown()


def test_a_checkpoint_hashes_only_what_is_new(site, signed, monkeypatch):
    assert signing.make() == signed
    add_calls(3)
    hashed, leaf_hash = [], chain.leaf_hash
    monkeypatch.setattr(chain, "leaf_hash", lambda line: hashed.append(line) or leaf_hash(line))
    assert (signing.make().size, len(hashed)) == (9, 3)
    assert "cover the first 9" in site.command("audit", "verify")


@pytest.mark.parametrize("forge", [rewrite, lambda: truncate(4)])
@pytest.mark.parametrize("forgotten", ["database", "machine"])
def test_a_history_that_disagrees_with_the_last_checkpoint_is_never_signed(site, forge, forgotten):
    forge()
    if forgotten == "database":
        Checkpoint.objects.all().delete()
    else:
        (site.home / "last-checkpoint").unlink()
    for _ in range(2):
        with pytest.raises(CannotSign, match="Nothing was signed"):
            signing.make()
        with pytest.raises(CommandError, match=r"rewritten|cut short"):
            site.command("audit", "verify")
        add_calls(5)


def test_stored_hashes_or_a_note_that_were_changed_are_not_built_on(signed):
    forged = "00" * 32 + signed.frontier[64:]
    for change in ({"frontier": forged}, {"frontier": "zz"}, {"note": signed.note.replace("\n6\n", "\n7\n")}):
        Checkpoint.objects.update(**{"frontier": signed.frontier} | change)
        with pytest.raises(CannotSign, match="the newest checkpoint"):
            signing.make()


def test_a_lost_key_is_not_replaced_until_someone_starts_a_new_origin(site, signed):
    (site.home / "secrets/checkpoint-key").unlink()
    truncate(4)
    with pytest.raises(CommandError, match="Copy it there"):
        site.command("audit", "checkpoint")
    origin = site.command("audit", "key", "--rotate", "--new-origin").partition("+")[0]
    assert origin not in signed.note
    assert site.command("audit", "checkpoint").startswith(f"{origin}\n5\n")


def test_a_turn_is_taken_once_and_a_failed_delivery_is_tried_again(site, signed, webhook, settings):
    settings.GOVSITE_CHECKPOINT_FOLDER = str(site.folder)
    periodic.do_what_is_due()
    add_calls(1)
    periodic.do_what_is_due()
    assert (signing.latest(), webhook) == (signed, [signed.note])
    assert [path.read_text() for path in site.folder.glob("*.checkpoint")] == [signed.note]
    assert Duty.objects.get(name="delivery").fault == "GOVSITE_CHECKPOINT_URL answered HTTP 503."
    Duty.objects.update(claimed_at=F("claimed_at") - timedelta(seconds=periodic.LOOK_SECONDS))
    periodic.do_what_is_due()
    assert (webhook, signing.latest().posted) == ([signed.note] * 2, True)
    assert not Duty.objects.exclude(fault="").exists()


def test_a_serving_process_signs_and_delivers_by_itself(site, settings, monkeypatch):
    delivered = threading.Event()
    settings.GOVSITE_CHECKPOINT_FOLDER = str(site.folder)
    deliver = delivery.deliver
    monkeypatch.setattr(delivery, "deliver", lambda checkpoint: (deliver(checkpoint), delivered.set()))
    monkeypatch.setattr(periodic, "LOOK_SECONDS", 0.1)
    add_calls(1)
    site.serve()
    assert delivered.wait(30)
    assert [path.read_text().split("\n")[1] for path in site.folder.glob("*.checkpoint")] == ["7"]
