from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError
from django.utils import timezone

from gateway.audit.fingerprints import KeysDiffer, check_keys, join
from gateway.audit.log import locked_log
from gateway.management.serving import check_integrity
from gateway.models import Worker
from gateway.runtime.jobs.leases import renew_lease
from gateway.runtime.jobs.recovery import retire


@pytest.mark.parametrize(("setting", "word"), [("SECRET_KEY", "secret"), ("GOVSITE_ENCRYPTION_KEY", "encryption")])
def test_another_key_cannot_serve_until_it_is_adopted_with_every_gateway_stopped(site, settings, setting, word):
    check_integrity()
    check_integrity()
    assert len(site.entries(kind="keys")) == 1
    setattr(settings, setting, Fernet.generate_key().decode())
    with pytest.raises(CommandError, match=f"^The {word} key is not the one"):
        check_integrity()

    with locked_log() as log:
        renew_lease(log, "wrk_1")
    with pytest.raises(CommandError, match="still serving"):
        site.command("adoptkeys")
    with pytest.raises(KeysDiffer):
        check_keys()
    with locked_log() as log:
        retire(log, "wrk_1")
    site.command("adoptkeys")
    assert check_keys()


def test_keys_are_not_adopted_while_a_gateway_whose_clock_is_ahead_may_be_serving(site):
    Worker.objects.create(id="wrk_1", alive_until=timezone.now() + timedelta(minutes=10))
    with pytest.raises(CommandError, match="still serving"):
        site.command("adoptkeys")


def test_a_command_on_a_machine_with_other_keys_exits_4(site):
    join("test")
    done = site.run("keys", "list", env={"GOVSITE_ENCRYPTION_KEY": Fernet.generate_key().decode()})
    assert done.returncode == 4 and "GOVSITE_ENCRYPTION_KEY" in done.stderr and "Traceback" not in done.stderr
