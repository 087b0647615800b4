import subprocess
import sys

import pytest

from gateway.policy.cel.functions import Ambiguous
from gateway.policy.languages.shell.functions import shell_reads
from gateway.policy.languages.shell.parsing import LONGEST_TEXT, MOST_COMMANDS

FOLDERS = ["/srv/project", "/srv/notes"]


def lines(table):
    return table.strip().splitlines()


INSIDE = lines(r"""
ls
git status
cat README.md
ls -la /srv/project /srv/notes/
cd /srv/project && grep -rn "def check" . | head -20
cd /srv/project/src && cat ../README.md
cd src && cat ../README.md || echo "no /etc/readme"
cat src/../README.md; pwd
grep -n "a\|b$" src/*.py 2>/dev/null
grep -rn --include=*.py -e -x -A 3 .
grep "/etc/passwd" notes.txt
grep -n needle *
rg -n --glob '!tests' 'a.*b' src 2>&1 | sort -k2 -n | uniq -c
rg --files | wc -l
find . -type f \( -name '*.py' -o -path '/x/*' \) ! -empty
find /srv/project -name "*.py" -exec grep -l needle {} \;
find . -name '*.py' -print0 | xargs -0 grep -l needle
sed -n '1,20p;/^class /,+3p' a.py
ls -R | sed -e 's/:$//' -e 's/[^-][^\/]*\//  /g'
awk -F: '{print $1, $NF}' a.txt
jq -r '.items[] | .name' a.json
wc -l < a.txt
diff -u /dev/null b
sort -- *
git -C /srv/project --no-pager log --oneline -5 main..HEAD~2 -- src
git diff --cached --stat && git show stash@{0} && git branch -a && git tag -l 'v*'
tree -L 2 -a
printf '%s\n' /etc
which python3 && python3 --version && df -h && date +%s
ls # a comment; rm x
ls &>/dev/null
""")
INSIDE += ["ls \\\n  -l", "# List\nls &&\n  pwd\n", "grep 'a\tb' é.txt"]

OUTSIDE = lines(r"""
cat /etc/passwd
cat /srv/project-old/a
cat ~/.ssh/id_rsa
cat ../a
cat a/../../start/b
cat /srv/project/../../etc/passwd
cat /etc/link/../../srv/project/a
cat //srv/project/a
cat /srv/project/../project/a
cat /srv/proj*/a
cat .*/a
cat .[.]/a
cat **/../a
cat < /etc/passwd
cat 2>/dev/null /etc/passwd
cd
cd -
cd ..
cd /etc && ls
cd src; cat ../a
cd src || cat ../a
cd src && true || cat ../a
true || cd src && cat ../a
cd src | cat ../a
true | cd src && cat ../a
cd src | true && cat ../a
grep -f/etc/passwd a
grep -nf /etc/passwd a
grep --file=/etc/passwd a
grep -e x /etc/passwd
grep /etc/passwd *
grep x */passwd
rg -f=/etc/passwd
rg --files /etc
head a -n /etc/passwd
echo /etc/*
wc -l *
grep -R x .
find -L .
diff -r a b
find /etc -name a
find . -newer /etc/passwd
find . -exec cat /etc/passwd \;
find . -exec grep -R x {} +
echo /etc/passwd | xargs cat
find . | xargs cat
find . -print -print0 | xargs -0 cat
find . -print0 2>&1 | xargs -0 cat
find . -print0 | xargs -0 cat < list
find . -print0; xargs -0 cat
find . -printf '/etc/passwd\0' | xargs -0 cat
git -C /etc log
git -C src -C ../.. log
cd a/b && git -C /srv/project diff ../x y
git diff --no-index /etc/passwd a
git config --list
jq -n env
env
ps aux
systemctl status nginx
journalctl -u nginx -n 50 --no-pager
docker logs --tail 20 web
""")

NOT_READS = lines(r"""
git status -s && touch x
ls; rm x
ls | sh
ls > x
ls >> x
ls >&x
ls 2>x
ls &
ls &>/dev/null touch x
ls {PATH}>/dev/null
cat <> x
cat <<< x
cat < .?/a
cat < /dev/tcp/host.invalid/80
cat < ~+/tcp/host.invalid/80
echo $HOME
echo "$(rm x)"
echo "`rm x`"
echo $'a'
echo "!!"
cat <(ls)
sort {-o,x} a
PAGER=rm git log
(ls)
if true; then ls; fi
ls &&
ls ;; ls
echo 'open
echo a#b; rm x
./ls
l?
sudo ls
env rm x
command rm x -v
sort -o x a
sort -no x a
sort --out=x a
sort a --output x
sort '-'o x a
sort \-o x a
sort 2>/dev/null -o x a
sort --compress-program=rm a
sort *
sort -*
sort -k * a
sort -t -o a
uniq a b
uniq a -c
uniq ./*
tree -o x
tree -Lo 1 x
rg --pre rm x
rg -e -- *
grep --file=*/a b
wc --files0-from=list
sed -i s/a/b/ f
sed -n 'w x' f
sed 's/a/b/w x' f
sed 's/a/b/e' f
sed '1e rm x' f
sed 's/[/]/w x/' f
sed -e p -e 'w x' f
sed 'w x' -e p
sed s/a*/b/ f
sed --expression=s/a*/b/ f
awk '{print > "x"}' f
awk 'BEGIN{system("rm x")}'
awk '{print}' /inet/tcp/0/host.invalid/80
printf -v PATH x
printf '%n' PATH
date 01010000
date -s now
hostname other
find . -delete
find . -fprint x
find . -name *
find * -name x
find . -exec rm {} \;
find . -exec {} \;
find . -exec cat {} \; -delete
find . -exec uniq {} +
find . -exec echo + -delete -name \;
find . -exec cat {}/../x \;
find . -execdir cat {} \;
ls | xargs rm
ls | xargs sort
ls | xargs -I cat cat
git
git push
git -c core.pager=rm log
git diff --output=x
git log --outp=x
git log *
git shortlog --since -- *
git log '--format=%G?'
git log --format=%+GG
git log '--format=% GG'
git for-each-ref '--format=%(*signature)'
git grep -Orm x
git branch new
git branch -D old
git branch --format --list new
git tag v1
git stash
git reflog expire --all
git remote add a b
git config a.b c
git 'stash list'
systemctl restart nginx
journalctl --vacuum-time=1s
""")
NOT_READS += [
    "",
    "# nothing",
    "ls\nrm x",
    "ls\n\\rm x",
    "ls | cat | cat\nrm x 2>/dev/null",
    "ls # comment \\\nrm x",
    "sort -\\\no x a",
    'echo "$\\\n(rm x)"',
    "ls\rrm x",
    "ls\t-l",
    "ls\N{NO-BREAK SPACE}-l",
    "ls \0",
    "ls \ud800",
    "cat <<E\n$(rm x)\nE",
]


def test_readers_inside_the_folders_are_reads():
    assert [text for text in INSIDE if not (shell_reads(text) and shell_reads(text, FOLDERS))] == []


def test_what_may_reach_outside_is_a_read_only_without_folders():
    assert [text for text in OUTSIDE if not shell_reads(text) or shell_reads(text, FOLDERS)] == []


def test_what_may_write_or_is_not_understood_is_no_read():
    assert [text for text in NOT_READS if shell_reads(text) or shell_reads(text, FOLDERS)] == []


def test_text_past_the_limits_is_no_read():
    longest = "echo " + "a" * (LONGEST_TEXT - 5)
    assert shell_reads(longest)
    assert not shell_reads(longest + "a")
    assert shell_reads("ls;" * MOST_COMMANDS)
    assert not shell_reads("ls;" * (MOST_COMMANDS + 1))
    assert not shell_reads("".join(f"cd {name}; " for name in "abcdef") + "ls", FOLDERS)
    assert not shell_reads("cat " + "a/../" * 20, FOLDERS)


def test_nothing_lies_in_no_folders_and_a_relative_one_is_an_error():
    assert not shell_reads("ls", [])
    with pytest.raises(Ambiguous):
        shell_reads("ls", ["project"])


@pytest.mark.slow
def test_the_parser_is_not_imported_until_it_is_needed():
    code = "import sys, gateway.policy.languages.shell.describing; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
