import pytest

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.shell.functions import shell_runs
from gateway.policy.languages.shell.prefixes import needs

FOLDERS = ["/srv/project"]

COVERED = [
    ("pytest", "cd /srv/project && pytest -k delete tests/test_*.py 2>&1 | tail -5"),
    ("git commit", "git status && git commit -m 'Fix /api, and rm -rf'"),
    ("git", "git add src"),
    ("git", "git checkout -b topic"),
    ("python3", "cat data | python3 -u /srv/project/t.py -c x"),
    ("python3", "python3 -m pytest"),
    ("python3", "cd tests && python3 ../t.py"),
    ("python3 -m pip install", "python3 -m pip install six"),
    ("python3 -c", "python3 -c 'print(1)'"),
    ("PYTHONPATH=/x python3", "PYTHONPATH=/x python3 t.py"),
    ("find . -delete", "find . -delete"),
    ("sed -i", "sed -i 's/a/b/' src/a.py"),
    ("rm", "rm -r build"),
    ("timeout 60 pytest", "timeout 60 pytest -x"),
]

NOT_COVERED = [
    ("git status", "git status -s && touch x"),
    ("git commit", "git commit-tree x"),
    ("git commit", "git 'commit x'"),
    ("pytest", "pytest > out.txt"),
    ("pytest", "pytest &"),
    ("pytest", "pytest $(rm x)"),
    ("pytest", "./pytest"),
    ("python3", "PYTHONPATH=/x python3 t.py"),
    ("PYTHONPATH=/x python3", "PYTHONPATH=/y python3 t.py"),
    ("PYTHONPATH=/x python3", "'PYTHONPATH=/x' python3 t.py"),
    ("python3", "python3 -c 'print(1)'"),
    ("python3 -u", "python3 -u -Bc 'print(1)'"),
    ("python3", "python3 -"),
    ("python3", "python3"),
    ("python3", "echo x | python3"),
    ("python3", "python3 < t.py"),
    ("python3", "echo x | python3 /dev/stdin"),
    ("python3", "python3 -m pip install six"),
    ("python3", "python3 -mpip install six"),
    ("python3", "python3 -m timeit x"),
    ("python3", "python3 *"),
    ("sh", "sh"),
    ("bash", "echo x | bash +x"),
    ("node", "node -e x"),
    ("git", "git -c alias.x=y x"),
    ("git", "git -C src push"),
    ("git", "git pu?h"),
    ("git push", "git push -uf origin"),
    ("git reset", "git reset --har"),
    ("git rebase", "git rebase -x 'rm x' main"),
    ("find", "find . -delete"),
    ("find", r"find . -exec rm {} \;"),
    ("timeout", "timeout 5 curl x"),
    ("env", "env LD_PRELOAD=x pytest"),
    ("npm", "npm --silent install x"),
    ("make", "make 'CC=rm x'"),
    ("chmod", "chmod u+s x"),
    ("sed -i", "sed -i '1e rm x' a"),
]

COVERED_ONLY_WITHOUT_FOLDERS = [
    ("mkdir", "mkdir /etc/x"),
    ("mkdir", "mkdir ../x"),
    ("mkdir", "mkdir ~/x"),
    ("mkdir", "cd /etc && mkdir x"),
    ("mkdir", "mkdir x && cat ~/.ssh/id_rsa"),
    ("mkdir", "mkdir ./.?/x"),
    ("python3", "python3 /etc/x.py"),
    ("python3", "python3 t.py < /etc/passwd"),
    ("pytest", "pytest --cov-report=html:/etc/x"),
    ("cp", "cp -t/etc a"),
    ("mv", "mv a /dev/null"),
    ("make", "cd a/b && make -C /srv/project -f ../x"),
    ("grep", "grep -R x ."),
    ("wc", "wc --files0-from=list"),
    ("xargs touch", "cat list | xargs touch"),
    ("timeout 5 env", "timeout 5 env"),
]

NARROWEST = {
    "ls && git status": (),
    "cd /srv/project && python3 a.py && python3 b.py | tail": ("python3",),
    "PYTHONPATH=/srv/project python3 a.py": ("PYTHONPATH=/srv/project python3",),
    "python3 -m pytest -x tests": ("python3 -m pytest",),
    "pytest tests": ("pytest",),
    "git add -A && git commit -m x": ("git add", "git commit"),
    "git checkout -b topic": ("git checkout -b",),
    "npm test -- a": ("npm test",),
    "npm run build": ("npm run build",),
    "uv run pytest -q": ("uv run pytest",),
    "mkdir build": ("mkdir",),
    "bash check.sh x": ("bash check.sh",),
    "sed -i s/a/b/ f": ("sed -i",),
}

NO_PREFIX = """
git
npm --silent test
rm a
/bin/RM a
git clean -fd
git checkout .
git push
curl x
pip install x
python3.11 -m pip install x
sudo make
python3 -c x
python3
bash
vim a
ln -s a b
pytest && rm a
ls | xargs touch
GIT_EDITOR='rm x' git commit
python3 /etc/x.py
cat /etc/passwd
pytest > out
echo $(ls)
"""


def test_a_prefix_covers_further_words():
    assert [row for row in COVERED if not shell_runs(row[1], [row[0]], FOLDERS) or shell_runs(row[1], ["other"])] == []


def test_a_prefix_does_not_cover_what_further_words_make_another_thing():
    assert [(prefix, text) for prefix, text in NOT_COVERED if shell_runs(text, [prefix])] == []


def test_with_folders_a_prefix_covers_nothing_outside_them():
    rows = COVERED_ONLY_WITHOUT_FOLDERS
    assert [row for row in rows if not shell_runs(row[1], [row[0]]) or shell_runs(row[1], [row[0]], FOLDERS)] == []


@pytest.mark.parametrize("prefix", ["", "a; b", "$x", 1])
def test_a_prefix_that_is_not_one_command_is_an_error(prefix):
    with pytest.raises(Ambiguous):
        shell_runs("ls", [prefix])


def test_the_narrowest_useful_prefixes_are_found():
    assert {text: needs(text, FOLDERS).prefixes for text in NARROWEST} == NARROWEST


def test_no_prefix_is_offered_for_what_is_dangerous_or_outside():
    assert [text for text in NO_PREFIX.strip().splitlines() if needs(text, FOLDERS).prefixes is not None] == []


def test_the_absolute_paths_that_a_text_names_are_found():
    found = needs("cd /srv/project && cat src/*.py 2>/dev/null && python3 /tmp/t.py")
    assert found.paths == ("/srv/project", "/srv/project/src", "/tmp/t.py")
    assert found.folders == ("/srv/project",)


def test_it_is_known_whether_code_that_the_agent_can_edit_may_run():
    texts = ["python3 t.py", "make", "./mkdir", "git commit -m x", "mkdir x && ls", "ls"]
    assert [needs(text).runs_code for text in texts] == [True, True, True, True, False, False]
