"""The tutorial, typed into one shell. Each `sh` block must succeed, and print the `text` block after it, if it has one.

Only the port and the approval's id differ from the page, where `...` stands for any text. It uses a package index.
"""

import os
import re
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen

import pytest

from tests.rig.programs import CHECKOUT, program
from tests.rig.serving import free_port

PAGE = (CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8")
APPROVAL = re.compile(r"apr_[0-9a-f]{16}")
END = "-- the block has ended --\n"


@contextmanager
def bash(scratch):
    program("git"), program("curl")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("GOVSITE_", "GIT_", "DJANGO_"))}
    # The Python that the tests' environment was made from, so that the page's own install is the only one.
    path = os.pathsep.join([str(Path(sys.base_prefix, "bin")), os.environ["PATH"]])
    env |= {"PATH": path, "TMPDIR": str(scratch), "LC_ALL": "C.UTF-8"}
    command = [program("bash"), "-e", "-o", "pipefail"]
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": STDOUT}
    with Popen(command, cwd=CHECKOUT, env=env, encoding="utf-8", start_new_session=True, **pipes) as shell:
        try:
            yield shell
        finally:
            # The gateway is in the shell's process group.
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)


def typed(shell, commands):
    shell.stdin.write(f"{{\n{commands}}} < /dev/null\nprintf -- '{END}'\n")
    shell.stdin.flush()
    printed = ""
    while not printed.endswith(END):
        printed += (line := shell.stdout.readline())
        assert line, f"This failed:\n{commands}\n{printed}"
    return printed.removesuffix(END)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_tutorials_commands_print_what_its_page_shows(tmp_path):
    blocks = re.findall(r"```(\w*)\n(.*?)```", PAGE.replace("8000", str(free_port())), re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "text"}
    printed = approval = ""
    with bash(tmp_path) as shell:
        for language, block in blocks:
            text = APPROVAL.sub(approval, block)
            if language == "sh":
                printed = typed(shell, text)
                approval = next(iter(APPROVAL.findall(printed)), approval)
            else:
                shown = ".*".join(re.escape(part.strip()) for part in text.split("..."))
                assert re.fullmatch(shown, printed.strip(), re.DOTALL), f"The page shows:\n{text}\nIt was:\n{printed}"
