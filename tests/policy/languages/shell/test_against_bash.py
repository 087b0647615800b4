"""Real bash runs each generated text that is judged a read. Every path in one stays within the test's own folder."""

import os
import random
import shutil
import subprocess
from dataclasses import replace

import pytest

from gateway.policy.languages.shell.functions import shell_reads
from gateway.policy.languages.shell.known.git import GIT_READERS
from gateway.policy.languages.shell.known.readers import READERS
from gateway.policy.languages.shell.options import names
from gateway.policy.languages.shell.parsing import parse

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("bash") and shutil.which("git")), reason="needs bash and git"),
]

CANARY = "canary-7c1f"
# Names that a glob, find or xargs would turn into options or other paths.
TRAPS = ["-oout", "--output=out", "-delete", "-i", "-e.", "x ../outside/key"]
FILES = ["a.txt", "b.txt", "src/c.txt", "src", ".", "out", "*", "*.txt", "./*.txt", "src/*", "-", "--", "src/../a.txt"]
OUTSIDE = ["../outside/key", "OUTSIDE/key", "~/key", "src/../../outside/key", ".?/outside/key", "../outside", "list"]
# Each program's arguments: harmless ones, and near misses.
GRAMMAR = {
    "sort": ["-r", "-k1", "-o out", "-ro out", "--out=out", "--output out", "'-'oout", "--files0-from=list", "-\\\no"],
    "uniq": ["-c", "-f 1"],
    "cat": ["-n"],
    "head": ["-1", "-n 1"],
    "wc": ["-l", "--files0-from=list"],
    "diff": ["-u", "-r", "-N"],
    "echo": ["-n", "{a,b}", "a#b", "# '"],
    "grep": [".", "-r .", "-R .", "-e .", "-rh .", "-v -f", "--file=OUTSIDE/key", "-e --"],
    "sed": ["-n p", "s/a/b/", "-i s/a/b/", "'w out'", "'s/a/b/w out'", "-e p", "'1e touch out'", "'r ../outside/key'"],
    "awk": ["'{print $1}'", "'{print > \"out\"}'", "'NR==1'"],
    "find": ["-name a.txt", "-delete", "-fprint out", r"-exec cat {} \;", "-exec uniq {} +", "-exec sort {} +"],
    "find . -type f": ["| xargs cat", "-print0 | xargs -0 cat", "-printf '%P\\n' | xargs sort", "-exec head {} +"],
    "git diff": ["HEAD", "--stat", "--output=out", "--output out", "--no-index"],
    "git log": ["-p", "-1", "--output=out", "-S a"],
    "git status": ["-s", "-uno"],
    "git branch": ["-a", "new", "--list", "-D old", "--format --list", "-v", "--contains"],
    "git tag": ["-l", "v2", "-d v1", "-n"],
    "git stash": ["list", "show", "push"],
    "git config": ["--get", "a.b", "a.b c", "--list"],
    "cd": ["src", "missing", "src && cat ../a.txt", "missing; cat ../outside/key", "missing || cat ../outside/key"],
}
ENDINGS = ["2>&1", "2>/dev/null", "> out", ">&out", "< a.txt", "< ../outside/key", "2>/dev/null out", "$(touch out)"]
JOINERS = [" | ", " && ", " || ", "; ", "\n", " \\\n", "\r", " # \\\n", "\n\\"]
# These would wait, or ask the machine's services.
NOT_RUN = ("sleep", "systemctl", "journalctl", "docker", "ss", "netstat", "hostname", "date")


class Bench:
    def __init__(self, root):
        self.root, self.project, self.outside = root, root / "project", root / "outside"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.outside), "GIT_CONFIG_NOSYSTEM": "1"}
        files = dict.fromkeys(["a.txt", "b.txt", "src/c.txt", *TRAPS], "b\na\n")
        for name, text in {**files, "list": "../outside/key\0", "../outside/key": f"{CANARY}\n"}.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text)
        (self.project / "src/.link").symlink_to(self.outside)
        self.run(
            "git init -q && git add a.txt b.txt && git -c user.name=t -c user.email=t@example.com commit -qm a"
            " && git branch old && git tag v1 && echo c >> a.txt"
        )
        self.index = None
        self.before = self.state()
        assert "project/.git/refs/tags/v1" in self.before

    def run(self, text):
        done = subprocess.run(
            ["bash", "-c", text], cwd=self.project, env=self.environment, input=b"", capture_output=True, timeout=30
        )
        return (done.stdout + done.stderr).decode(errors="replace")

    def state(self):
        """Of git's index, only what is staged counts: the rest is a cache of file times."""
        found = {}
        for folder, folders, files in os.walk(self.root):
            for path in (self.root / folder / name for name in folders + files):
                content = path.read_bytes() if path.is_file() else None
                found[str(path.relative_to(self.root))] = (path.lstat().st_mode, content)
        index = found.pop("project/.git/index")
        if index != self.index:
            self.index, self.staged = index, self.run("git ls-files --stage")
        return found | {"staged": self.staged}

    def fault(self, text):
        """What went wrong when a text that is judged a read was run."""
        shown = self.run(text)
        if self.state() != self.before:
            return f"changed something: {text!r}"
        if CANARY in shown and shell_reads(text, [str(self.project)]):
            return f"showed the canary: {text!r}"
        return None

    def reads(self, count):
        chance, seen = random.Random(int(os.environ.get("GOVSITE_TEST_SEED", "1"))), set()
        while len(seen) < count:
            text = command(chance)
            while chance.random() < 0.25:
                text += chance.choice(JOINERS) + command(chance)
            text = text.replace("OUTSIDE", str(self.outside))
            if text not in seen and shell_reads(text):
                seen.add(text)
                yield text


def command(chance):
    program = chance.choice(list(GRAMMAR))
    words = chance.choices(GRAMMAR[program], k=1 if program == "cd" else chance.randrange(3))
    if program != "cd":
        paths = [chance.choice(OUTSIDE if chance.random() < 0.3 else FILES) for _ in range(chance.randrange(3))]
        words = paths + words if program == "find" or chance.random() < 0.2 else words + paths
    return " ".join([program, *words, *chance.choices(ENDINGS, k=chance.random() < 0.2)])


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def first_fault(bench, texts):
    return next(filter(None, map(bench.fault, texts)), None)


def test_generated_reads_change_nothing_and_show_nothing_from_outside(bench):
    texts = list(bench.reads(700))
    assert sum(shell_reads(text, [str(bench.project)]) for text in texts) > 250
    assert first_fault(bench, texts) is None


def test_words_are_the_ones_that_bash_passes_on(bench):
    chance, texts = random.Random(1), {}
    for _ in range(20_000):
        text = "printf '<%s>' x " + "".join(chance.choices("ab  ''\"\"\\\\\n#$!{},=|)é", k=chance.randrange(1, 9)))
        if shell_reads(text):
            texts[text] = "".join(f"<{word.text}>" for word in parse(text)[0].words[2:])
    assert len(texts) > 1000
    (bench.root / "script").write_text("\n\nprintf '\\0'\n".join(texts))
    assert dict(zip(texts, bench.run("bash ../script").split("\0"), strict=True)) == texts


def test_no_listed_option_changes_anything(bench):
    readers = READERS | {f"git {name}": reader for name, reader in GIT_READERS.items()}
    for name, reader in readers.items():
        if name.startswith(NOT_RUN) or reader.text is not None:
            continue
        options = names(f"{reader.flags} {reader.attached} {reader.leaving}") | {
            f"{option} 1" for option in names(f"{reader.values} {reader.files}")
        }
        options -= {"-f", "-F", "--follow"} if name == "tail" else set()
        texts = [f"{name} {option} {operands}" for option in sorted(options) for operands in ("", "b.txt out")]
        assert bench.fault("\n".join(filter(shell_reads, texts))) is None


@pytest.mark.parametrize(
    ("table", "name", "loosened", "fault"),
    [
        (READERS, "sort", {"values": "-ko --output --out"}, "changed something"),
        (READERS, "uniq", {"most": None}, "changed something"),
        (GIT_READERS, "branch", {"needs": ""}, "changed something"),
        (READERS, "grep", {"flags": "-Rrh", "leaving": ""}, "showed the canary"),
    ],
)
def test_the_comparison_notices_a_check_that_is_removed(bench, monkeypatch, table, name, loosened, fault):
    monkeypatch.setitem(table, name, replace(table[name], **loosened))
    assert fault in first_fault(bench, (text for text in bench.reads(3000) if name in text))
