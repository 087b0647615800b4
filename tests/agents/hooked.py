"""A coding client with nothing but the settings that `govsite hooks add --json` prints for it."""

import json
from contextlib import contextmanager

from tests.agents.approver import NAME, Approver
from tests.agents.models.scripted import DONE, scripted
from tests.rig.programs import output_of, program

AGENT = "coder"
PORT = 8000
URL = f"http://127.0.0.1:{PORT}"
# Run inside the sandbox's own mount namespace, so the machine's /etc is as it was.
WITH_MANAGED_SETTINGS = ["/bin/sh", "-c", 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"']


class Hooked:
    def __init__(self, site, sandbox, client):
        self.site, self.sandbox, self.client = site, sandbox, client
        self.etc, self.env = sandbox.folder / "etc", {}
        site.user(NAME, "approvers")
        output_of(program("git"), "init", sandbox.project)

    def add(self, *options):
        """Returns the agent's key."""
        place = ["--agent", AGENT, "--folder", self.sandbox.project, "--url", URL]
        home = {"HOME": str(self.sandbox.home)}
        done = self.site.run("hooks", "add", self.client.NAME, *place, *options, "--json", input="", env=home)
        assert done.returncode == 0, done.stderr
        printed = json.loads(done.stdout)
        for path, text in {**printed["files"], printed["key_file"]: printed["key"]}.items():
            self.sandbox.write(path[2:] if path.startswith("~/") else self.sandbox.folder / path[1:], text)
        return printed["key"]

    def extend(self, file, text):
        """Add to one of the client's files, as its user would."""
        if (path := self.sandbox.home / file).exists():
            old = path.read_text()
            text = (
                json.dumps(_merged(json.loads(old), json.loads(text))) if path.suffix == ".json" else f"{old}\n{text}"
            )
        self.sandbox.write(file, text)

    @contextmanager
    def running(self, script, gateway):
        """Yields the model, and the approver. With no `gateway`, nothing listens at its address."""
        with scripted(self.client.API, script) as model:
            command, env = self.client.launch(self.sandbox, model)
            command = [*WITH_MANAGED_SETTINGS, self.etc, *command] if self.etc.exists() else command
            ports = {model.server_port: model.url} | ({PORT: gateway.url} if gateway else {})
            with self.sandbox.start(command, env=env | self.env, ports=ports) as agent:
                yield model, Approver(self.site, agent)
                assert DONE in agent.finish(240)

    def results(self, script, gateway=None):
        with self.running(script, gateway) as (model, _):
            pass
        return model.results

    def made(self):
        """The project's files, without the folders that git and the clients keep there."""
        return {path.name for path in self.sandbox.project.iterdir() if not path.name.startswith(".")}


def _merged(old, new):
    return old | {name: _merged(old[name], value) if name in old else value for name, value in new.items()}
