"""Changes that could get round a pin or a forbidden scope, and so need a policy file applied on the host."""

from collections.abc import Iterator

from gateway.policy.controls.forbidden import marks_of, unmarked_resources, unmarked_twins
from gateway.policy.problems import Problem
from gateway.policy.written.specs import ServerSpec, Snapshot

_WHERE_TOKENS_GO = ("credentials", "listing_token", "url", "headers")


def host_only_problems(old: Snapshot, new: Snapshot, forbidden: frozenset[str]) -> Iterator[Problem]:
    for name, tool in new.tools.items():
        given = old.tools[name].unpinned if name in old.tools else old.defaults_of(tool.server).get("unpinned", ())
        if set(tool.unpinned) - set(given):
            yield Problem(("tools", name, "unpinned"), "It changes only on the host, with `govsite policy apply`.")
    for name, server in new.servers.items():
        if server.client != (old.servers[name].client if name in old.servers else ""):
            yield Problem(("servers", name, "client"), "It changes only on the host, with `govsite policy apply`.")
        was = old.servers.get(name, ServerSpec.model_construct())
        for key in _WHERE_TOKENS_GO if server.credentials or was.credentials else ():
            if getattr(server, key) != getattr(was, key):
                message = "It says where people's own credentials go, so it changes only with `govsite policy apply`."
                yield Problem(("servers", name, key), message)
    for mark in sorted(marks_of(old, forbidden) - marks_of(new, forbidden)):
        yield Problem(
            ("tools",),
            f"{mark.scope} guards {mark.tool} {mark.argument}".rstrip()
            + ", and a forbidden scope can be taken away only by `govsite policy apply` on the host.",
        )
    for name, mark in sorted(unmarked_twins(new, forbidden) - unmarked_twins(old, forbidden)):
        yield Problem(
            ("tools", name),
            f"Another server's {mark.remote_name} {mark.argument}".rstrip()
            + f" needs {mark.scope}, and this may be the same server under another address. "
            "Give it that scope too, or switch it on with `govsite policy apply` on the host.",
        )
    for name, kind, mark in sorted(unmarked_resources(new, forbidden) - unmarked_resources(old, forbidden)):
        yield Problem(
            ("servers", name, kind),
            f"Another server's {kind} need {mark.scope}, and this may be the same server under another address. "
            "Open them with `govsite policy apply` on the host.",
        )
