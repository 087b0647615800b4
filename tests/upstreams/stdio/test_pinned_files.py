import hashlib
import os

import pytest

from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import NotSent
from gateway.upstreams.stdio.pinned_files import INLINE_BYTES, drift
from tests.upstreams.rig import until

pytestmark = pytest.mark.anyio


def pin(path, content):
    path.write_bytes(content)
    return {str(path): hashlib.sha256(content).hexdigest()}


@pytest.mark.parametrize("size", [1, INLINE_BYTES + 1])
async def test_drift_refuses_calls_until_the_file_is_restored(rig, size):
    path = rig.folder / "list.csv"
    await rig.start(rig.child(pinned_files=pin(path, b"a" * size)))
    before = path.stat()
    path.write_bytes(b"b" * size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(NotSent, match=r"list\.csv, that has changed"):
        await rig.send("echo")
    await until(lambda: "list.csv" in (rig.statuses["main"][-1] or ""))
    assert rig.calls() == []

    path.write_bytes(b"a" * size)
    assert await rig.value("echo", n=1) == {"n": 1}
    await until(lambda: rig.statuses["main"][-1] is None)


async def test_a_server_with_a_drifted_file_is_never_started(rig):
    path = rig.folder / "server.py"
    target = rig.child(pinned_files=pin(path, b"a"))
    path.unlink()
    with pytest.raises(NotSent, match="is missing"):
        await discover(target)
    rig.pool.configure({"main": target})
    with pytest.raises(NotSent, match="is missing"):
        await rig.send("echo")
    assert not (rig.folder / "pids").exists()

    path.write_bytes(b"a")
    await until(lambda: rig.catalogs["main"])
    assert await rig.value("echo", n=1) == {"n": 1}


async def test_a_pipe_is_drift_and_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in drift({str(tmp_path / "pipe"): hashlib.sha256().hexdigest()})
