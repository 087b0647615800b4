"""An install outside the checkout has everything that the demo needs. These tests use uv's cache or a package index."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.e2e.desk import logged_in
from tests.e2e.processes import stop
from tests.rig.programs import CHECKOUT, output_of, program
from tests.rig.serving import free_port


def uv(*arguments):
    # `uv run` gives its own path as UV.
    return output_of(program("uv", os.environ.get("UV", "uv")), *arguments, cwd=CHECKOUT)


def wheel(folder):
    """By way of the source archive, so that a file missing from either is noticed."""
    uv("build", "--python", sys.executable, "--out-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    git = program("git")
    shutil.copytree(CHECKOUT, folder, ignore=shutil.ignore_patterns(".git", ".venv", ".uv", ".*_cache", "node_modules"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message", "Snapshot"]):
        # An empty environment keeps out the user's git settings, and a hook's GIT_DIR.
        output_of(git, *arguments, cwd=folder, env={})
    return f"git+{folder.as_uri()}"


@contextmanager
def running_demo(venv, folder, port):
    env = {"PATH": os.defpath, "GOVSITE_HOME": str(folder / "home")}
    command = [venv / "bin" / "govsite", "demo", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                printed += (line := demo.stdout.readline())
                assert line, printed
            yield dict(re.findall(r"^  (\S+) +(\S+) ", printed, re.MULTILINE))
            stop(demo)
        finally:
            demo.terminate()


@pytest.fixture(scope="module")
def shared_venv(tmp_path_factory):
    """The installs take turns in it, so that the dependencies are compiled once."""
    venv = tmp_path_factory.mktemp("venv")
    uv("venv", "--python", sys.executable, venv)
    yield venv
    shutil.rmtree(venv)


@pytest.fixture
def venv(shared_venv):
    yield shared_venv
    uv("pip", "uninstall", "--python", shared_venv, "govsite")
    assert not list(shared_venv.glob("lib/*/site-packages/govsite/**/*.css"))


@pytest.mark.parametrize("source", [wheel, git_url])
@pytest.mark.slow
def test_an_install_runs_the_demo_with_its_styles(source, venv, tmp_path):
    locked, port = tmp_path / "locked.txt", free_port()
    # Constraints only choose versions, so a dependency that is not declared is still missing.
    locked.write_text(uv("export", "--frozen", "--no-emit-project", "--no-hashes"))
    uv("pip", "install", "--python", venv, "--constraints", locked, source(tmp_path / "source"))

    with running_demo(venv, tmp_path, port) as passwords:
        for user, path, words in (("approver", "/approvals/", "propose_issue_note"), ("admin", "/admin/", "Servers")):
            with logged_in(f"http://127.0.0.1:{port}", user, passwords[user]) as pages:
                page = pages.get(path).text
                assert words in page
                assets = set(re.findall(r'"(/static/[^"]+)"', page))
                assert any(re.fullmatch(r"/static/govsite/\w+\.css", asset) for asset in assets)
                for asset in assets:
                    served = pages.get(asset)
                    assert served.status_code == 200, asset
                    assert served.headers["content-type"].startswith("text/css") == asset.endswith(".css")
