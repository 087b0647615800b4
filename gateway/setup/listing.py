"""Asking servers that are not registered yet for their tools."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait

from gateway.policy.values import JsonObject
from gateway.policy.written.specs import ServerSpec
from gateway.refusals import Refused
from gateway.registry.in_force import current_policy
from gateway.registry.servers.targets import DISCOVERIES_AT_ONCE, NotSignedIn, discover_each
from gateway.setup.importing import sealed_servers

# A first start may have to download the server.
FIRST_START_SECONDS = 300.0

_TO_CONNECT = """\
To get to that page, run `govsite servers import` on this file, `govsite users add admin --admin` and `govsite serve`.
Once the server is connected, run init again. If it does not use OAuth:
"""


class Listing:
    """It asks all of them at once, in the background. Nothing is stored."""

    def __init__(self, servers: Mapping[str, ServerSpec]) -> None:
        sealed = sealed_servers(servers, current_policy().snapshot)
        threads = ThreadPoolExecutor(DISCOVERIES_AT_ONCE)
        self._answers = {
            name: threads.submit(discover_each, {name: (_patient(spec), secrets)})
            for name, (spec, secrets) in sorted(sealed.items())
        }
        threads.shutdown(wait=False)

    def still_starting(self, after: float) -> list[str]:
        """It returns sooner than `after` seconds only if none is."""
        wait(self._answers.values(), after)
        return [name for name, answer in self._answers.items() if not answer.done()]

    def tools(self) -> dict[str, list[JsonObject]]:
        return {name: found for name, found in self._found().items() if not isinstance(found, Refused)}

    def failures(self) -> dict[str, Refused]:
        return {name: found for name, found in self._found().items() if isinstance(found, Refused)}

    def _found(self) -> dict[str, list[JsonObject] | Refused]:
        return {name: answer.result()[name] for name, answer in self._answers.items()}


def explained(name: str, fault: Refused) -> str:
    advice = _TO_CONNECT if isinstance(fault, NotSignedIn) else ""
    return f"{fault}\n{advice}Correct its entry, or leave it out with --skip {name}."


def refusal(failures: Mapping[str, Refused]) -> Refused:
    return Refused("\n\n".join([*(explained(name, fault) for name, fault in failures.items()), "Nothing has changed."]))


def _patient(spec: ServerSpec) -> ServerSpec:
    return spec.model_copy(update={"timeout": max(spec.timeout, FIRST_START_SECONDS) if spec.command else spec.timeout})
