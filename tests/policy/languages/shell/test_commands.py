import pytest

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.shell.functions import shell_commands

NAMES = {
    "ls | grep rm > out && A=1 /bin/r'm' x &": ["ls", "grep", "rm"],
    "ls\n\\rm x": ["ls", "rm"],
    "sudo -u app env A=1 timeout -s KILL 5 nice -n 3 rm x": ["sudo", "env", "timeout", "nice", "rm"],
    "ls | xargs -n 1 rm": ["ls", "xargs", "rm"],
    r"find . -exec cat {} \; -execdir rm {} +": ["find", "cat", "rm"],
    "python3 -m pip install x": ["python3", "pip"],
    "command -v rm": ["command"],
}


def test_programs_are_seen_through_paths_quotes_and_wrappers():
    assert {text: shell_commands(text) for text in NAMES} == NAMES


@pytest.mark.parametrize(
    "text",
    [
        "$secret x",
        "echo $(secret)",
        "/bin/secre? x",
        "bash -c secret",
        "echo secret | sh",
        "eval secret",
        "env -S secret",
        "env A=1 -S secret",
        "timeout * secret",
        "find secret *",
        "find secret" + " -exec ls {} +" * 50,
        "su -c secret",
        "alias ls=secret",
        "echo secret | xargs env",
        "echo secret | xargs -I x x",
        r"find secret -exec {} \;",
        "env " * 50 + "secret",
    ],
)
def test_what_could_hide_a_program_is_an_error_that_quotes_nothing(text):
    with pytest.raises(Ambiguous) as raised:
        shell_commands(text)
    assert "secret" not in str(raised.value)
