"""Many calls, and many people."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from django.contrib.auth.models import Group, User

from gateway.registry.changes import governed_change
from gateway.registry.in_force import current_policy
from gateway.registry.servers import connecting, personal
from gateway.upstreams import instances
from tests.registry.servers.personal.team import Team, token_of
from tests.rig.serving import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


def test_500_interleaved_calls_on_two_gateways_each_carry_their_own_persons_credential(site, hosted):
    hosted.lifetime = 2
    (team := Team(site, hosted)).apply_with_oauth()
    people = [team.join(name) for name in ("dev-1", "dev-2")]
    for user in people:
        team.sign_in(user)
    urls = [site.spawn().url for _ in range(2)]
    keys = {user.username: site.key("coder", person=user) for user in people}
    callers = [(name, site.caller(key=key, url=url)) for url in urls for name, key in keys.items()]

    def call(number):
        name, caller = callers[number % 4]
        return caller.call("echo" if number % 8 < 4 else "notes_echo", by=name, number=number)

    def refreshes(name):
        return sum(hosted.account_of[form["refresh_token"]] == name for form in hosted.refreshes())

    answers = []
    with ThreadPoolExecutor(8) as threads:
        for start in range(0, 500, 125):
            # However fast the machine, both people's tokens are due for a refresh as each part begins.
            threading.Event().wait(hosted.lifetime / 2)
            answers += threads.map(call, range(start, start + 125))
    assert [answer.text for answer in answers if answer.get("isError")] == []
    stdio = [(each["token"].removeprefix(token_of("")), each["params"]["arguments"]) for each in team.calls()]
    recorded = [*stdio, *hosted.callers()]
    assert sorted(arguments["number"] for _, arguments in recorded) == list(range(500))
    assert [each for each in recorded if each[0] != each[1]["by"]] == []
    assert min(map(refreshes, keys)) >= 4

    team.disconnect(people[0])
    eventually(lambda: token_of("dev-1") not in team.running())
    assert [caller.call("echo").reason for _, caller in callers] == ["not_connected", "read"] * 2


def test_200_people_stay_within_the_bound_and_past_it_a_call_waits_or_is_refused(site, team, settings, monkeypatch):
    settings.GOVSITE_MAX_INSTANCES = most = 8
    with governed_change("test"):
        people = User.objects.bulk_create(User(username=f"dev-{number}") for number in range(200))
        Group.objects.get(name="staff").user_set.set(people)
    keys = [site.key("coder", person=user) for user in people]
    for user in people:
        owner = personal.owner_of(current_policy().snapshot, "git", user.pk, user.username)
        connecting.paste("git", user, token_of(user.username), owner=owner)
    callers, counts, done = [site.caller(key=key) for key in keys], [], threading.Event()

    def count():
        while not done.wait(0.02):
            counts.append(processes_naming(team.record))

    with ThreadPoolExecutor(2 * most + 1) as threads:
        counting = threads.submit(count)
        try:
            answers = list(threads.map(lambda n: callers[n].call("echo", by=f"dev-{n}").text, range(200)))
            assert answers == ["done"] * 200
            assert all(each["token"] == token_of(each["params"]["arguments"]["by"]) for each in team.calls())

            busy = [threads.submit(caller.call, "echo", seconds=4) for caller in callers[:most]]
            eventually(lambda: len(team.calls()) == 200 + most)
            monkeypatch.setattr(instances, "ROOM_SECONDS", 0.1)
            refused = callers[most].call("echo")
            assert (refused.reason, f"busy in all {most} instances" in refused.text) == ("not_sent", True)
            monkeypatch.setattr(instances, "ROOM_SECONDS", 30)
            assert [callers[most].call("echo").text, *(each.result().text for each in busy)] == ["done"] * (most + 1)
        finally:
            done.set()
        counting.result()
    # One more lists the tools.
    assert max(counts) == most + 1


def processes_naming(path):
    """Those that are there both before and after their commands are read, and so were all alive at one moment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process] if os.fsencode(path) in (process / "cmdline").read_bytes() else []
    return sum(process.exists() for process in found)
