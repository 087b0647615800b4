import hashlib
import os
import signal

import anyio
import pytest

from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import FileDrift, NotSent
from gateway.upstreams.target import Target

pytestmark = pytest.mark.anyio
SCRIPT = b'#!/bin/sh\nexec "$@"\n'


@pytest.fixture
def project(rig):
    (script := rig.folder / "bin" / "start").parent.mkdir()
    script.write_bytes(SCRIPT)
    script.chmod(0o700)
    return rig.folder


@pytest.mark.parametrize(("program", "env"), [("./bin/start", {}), ("bin/start", {}), ("start", {"PATH": "bin"})])
async def test_a_relative_program_is_found_from_the_cwd(rig, project, program, env):
    assert await discover(Target("main", (program, *rig.recorder), env, cwd=str(project)))


async def test_a_relative_pinned_file_is_the_one_in_the_cwd(rig, project):
    pins = {"bin/start": hashlib.sha256(SCRIPT).hexdigest()}
    await rig.start(Target("main", ("bin/start", *rig.recorder), pinned_files=pins, cwd=str(project)))
    (project / "bin" / "start").write_bytes(SCRIPT + b"\n")
    with pytest.raises(FileDrift, match="bin/start, that has changed"):
        await rig.send("echo")


async def test_a_missing_cwd_is_named(rig):
    with pytest.raises(NotSent, match=r"its cwd, .*/gone, is not a folder"):
        await discover(rig.child(cwd=str(rig.folder / "gone")))


async def test_a_large_reply_arrives_though_its_child_dies_while_it_is_parsed(rig, monkeypatch):
    async def once_the_child_is_gone(work, *inputs):
        os.kill(rig.pids()[0], signal.SIGKILL)
        await anyio.sleep(0.2)
        return work(*inputs)

    monkeypatch.setattr("gateway.upstreams.stdio.child.LAST_OUTPUT_SECONDS", 0.05)
    monkeypatch.setattr("gateway.upstreams.transport.aside", once_the_child_is_gone)
    await rig.start(rig.child())
    assert await rig.value("echo", text="x" * 200_000) == {"text": "x" * 200_000}
