"""What `govsite check --deploy` finds. Each finding has a fix, and no check sends anything."""

import ipaddress
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.core import checks

from gateway.identity.provider_accounts import account_of
from gateway.identity.second_factors import totp_of
from gateway.models import Duty, ServerGrant
from gateway.policy.controls.approvers import quorums_for
from gateway.policy.controls.credentials import HUMAN_IN_THE_LOOP, Mode
from gateway.policy.written.specs import REQUESTER
from gateway.registry.in_force import PolicyTampered, current_policy
from gateway.runtime.jobs import open_files

SHORTEST_SECRET = 32

Findings = Iterator[checks.CheckMessage]


def _deploy_check(find: Callable[[], Findings]) -> Callable[[], Findings]:
    def check(**_: Any) -> list[checks.CheckMessage]:
        return list(find())

    checks.register(check, "govsite", deploy=True)
    return find


def _finding(number: int, text: str, fix: str) -> checks.CheckMessage:
    return checks.Warning(text, hint=fix, id=f"govsite.W{number:03}")


@_deploy_check
def traffic_is_protected() -> Findings:
    if not settings.GOVSITE_PUBLIC_URL.startswith("https:"):
        yield _finding(
            2,
            "The gateway has no https address, so it sends no HSTS and its cookies are not marked secure.",
            "Put it behind a TLS proxy, and set GOVSITE_PUBLIC_URL, as in https://govsite.example.com.",
        )
    if any(ipaddress.ip_network(network).prefixlen == 0 for network in settings.GOVSITE_TRUSTED_PROXIES):
        yield _finding(
            4,
            "Every address is trusted as a proxy, so a client can choose the one that failed logins count against.",
            "List only your proxies in GOVSITE_TRUSTED_PROXIES, or unset it if the proxy is on this machine.",
        )


@_deploy_check
def secrets_are_strong() -> Findings:
    if _is_weak(settings.SECRET_KEY):
        yield _finding(
            3,
            "GOVSITE_SECRET_KEY is short or repetitive.",
            "Set it to the output of `openssl rand -hex 32`, and run `govsite adoptkeys`. That logs everyone out.",
        )
    if settings.GOVSITE_METRICS_TOKEN and _is_weak(settings.GOVSITE_METRICS_TOKEN):
        yield _finding(
            5, "GOVSITE_METRICS_TOKEN is short or repetitive.", "Set it to the output of `openssl rand -hex 32`."
        )


@_deploy_check
def process_is_contained() -> Findings:
    if os.geteuid() == 0:
        yield _finding(
            6,
            "Govsite runs as root, and so would its stdio servers.",
            "Make an OS user for it, give that user GOVSITE_HOME, and run every command as that user.",
        )
    if settings.GOVSITE_LOG_FORMAT != "json":
        yield _finding(
            7, "Text logs quote exceptions, which can hold a call's arguments.", "Set GOVSITE_LOG_FORMAT=json."
        )


@_deploy_check
def connections_fit() -> Findings:
    if (limit := open_files.raise_limit()) < (needed := open_files.needed()):
        yield _finding(
            15,
            f"A process may have {limit:,} open files, and GOVSITE_MAX_CALLS_IN_FLIGHT can need {needed:,}.",
            "Raise the hard limit (`ulimit -Hn`, or LimitNOFILE in a systemd unit), or lower that setting.",
        )


@_deploy_check
def checkpoints_leave_the_host() -> Findings:
    folder = settings.GOVSITE_CHECKPOINT_FOLDER
    if not (folder or settings.GOVSITE_CHECKPOINT_URL):
        yield _finding(
            8,
            "Checkpoints stay on this host, so nobody could show that the audit log was rewritten here.",
            "Set GOVSITE_CHECKPOINT_URL or GOVSITE_CHECKPOINT_FOLDER to a place on another machine.",
        )
    elif folder and not (Path(folder).is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        yield _finding(
            9,
            "GOVSITE_CHECKPOINT_FOLDER is not a folder that this user can write to.",
            "Create or mount it, and let this user add files to it.",
        )
    for duty in Duty.objects.exclude(fault=""):
        yield _finding(
            10,
            f"The last turn of {duty.name} failed. {duty.fault}",
            "Mend the cause. A serving gateway tries again by itself, which clears this.",
        )


@_deploy_check
def policy_can_work() -> Findings:
    try:
        policy = current_policy()
    except PolicyTampered as error:
        yield checks.Error(str(error), hint="Run `govsite audit verify`, and restore a backup.", id="govsite.E003")
        return
    for name, server in policy.snapshot.servers.items():
        if server.active and _is_exposed(server.url):
            yield _finding(
                11, f"Calls to server {name} cross the network unencrypted.", "Give the server an https:// address."
            )
    quorums: dict[str, int] = {}
    for name, spec in ((name, tool.spec) for name, tool in policy.tools.items() if tool.active):
        asking = [[rule.question] for rule in policy.guards[name].rules if rule.spec.names_approvers]
        for questions in [*asking, []] if spec.mode is Mode.WRITE or spec.tier == HUMAN_IN_THE_LOOP else asking:
            for group, quorum in quorums_for(spec.approvers, spec.quorum, questions).items():
                quorums[group] = max(quorum, quorums.get(group, 0))
    quorums.pop(REQUESTER, None)
    for group, quorum in quorums.items():
        if (members := len(policy.members(group))) < quorum:
            yield _finding(
                12,
                f"Group {group!r} has {members} of the {quorum} approvers that its tools need.",
                "Add people to it in the admin, or with `govsite users add NAME --group GROUP`.",
            )


@_deploy_check
def logins_need_a_second_factor() -> Findings:
    if settings.GOVSITE_TOTP_REQUIRED:
        return
    users = User.objects.filter(is_active=True).order_by("username")
    if names := [user.username for user in users if _needs_only_a_password(user)]:
        yield _finding(
            13,
            f"A password alone logs these people in: {', '.join(names)}.",
            "Set GOVSITE_TOTP=required, or have each set up an authenticator app under Security in the account menu.",
        )


@_deploy_check
def servers_are_connected() -> Findings:
    for grant in ServerGrant.objects.filter(lapsed=True, person="", server__active=True).select_related("server"):
        yield _finding(
            14,
            f"The sign-in to server {grant.server.name} has lapsed, so its calls are denied.",
            "Open the server in the admin, and connect it again.",
        )


def _needs_only_a_password(user: User) -> bool:
    return user.has_usable_password() and not account_of(user) and totp_of(user) is None


def _is_weak(secret: str) -> bool:
    return len(secret) < SHORTEST_SECRET or len(set(secret)) < 8


def _is_exposed(url: str) -> bool:
    if not url.lower().startswith("http:"):
        return False
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host != "localhost" and not ipaddress.ip_address(host).is_loopback
    return True
