"""Git's subcommands that change nothing. Some refresh the index's cache of file times, which is not counted."""

from gateway.policy.languages.shell.known.readers import DIGITS, Reader
from gateway.policy.languages.shell.options import Options

BEFORE_SUBCOMMAND = Options("-P --no-pager --no-optional-locks", values="-C")

_DIFF = (
    "-Rabpsuwz --patch --no-patch --stat --numstat --shortstat --dirstat --summary --raw --name-only --name-status"
    " --color --no-color --color-words --word-diff --unified --check --exit-code --quiet --cached"
    " --staged --merge-base --minimal --patience --histogram --no-renames --find-renames --ignore-all-space"
    " --ignore-space-change --function-context --no-ext-diff --no-textconv --no-prefix --relative"
)
_HISTORY = Reader(
    f"{_DIFF} {DIGITS} -Eegi --oneline --graph --all --branches --tags --remotes --decorate --no-decorate --pretty"
    " --format --abbrev --abbrev-commit --follow --reverse --merges --no-merges --first-parent --left-right"
    " --topo-order --date-order --count --parents --regexp-ignore-case --not",
    attached="-MU",
    values="-GSn --max-count --skip --since --until --after --before --author --committer --grep --date --diff-filter",
)
_LISTING = "--list --color --no-color --contains --no-contains --merged --no-merged"
_LAYOUT = "--sort --format --points-at"

GIT_READERS: dict[str, Reader] = {
    "status": Reader(
        "-bsvz --short --branch --long --porcelain --verbose --ignored --untracked-files --show-stash", attached="-u"
    ),
    "diff": Reader(f"{_DIFF} --no-index", attached="-MU", values="-GS --diff-filter"),
    **dict.fromkeys(("log", "show", "rev-list", "reflog show", "stash list", "stash show"), _HISTORY),
    "reflog": Reader(f"{DIGITS} --oneline", values="-n --date", most=0),
    "shortlog": Reader("-ens --all --no-merges --summary --numbered --email", values="--since"),
    "blame": Reader("-elpstw --porcelain --line-porcelain", values="-L --date"),
    "grep": Reader(
        "-EFHILPWchilnoqvw --cached --untracked --line-number --ignore-case --name-only --count --heading --color",
        values="-ABCe",
        script="-e",
    ),
    "ls-files": Reader("-cdimostz --cached --deleted --modified --others --ignored --stage --exclude-standard"),
    "ls-tree": Reader("-dlrtz --name-only --long"),
    "cat-file": Reader("-epst"),
    "check-ignore": Reader("-qv --verbose"),
    "rev-parse": Reader(
        "-q --abbrev-ref --short --verify --quiet --show-toplevel --show-prefix --git-dir --is-inside-work-tree"
        " --symbolic-full-name"
    ),
    "merge-base": Reader("-a --all --is-ancestor"),
    "describe": Reader("--all --always --tags --long --abbrev --contains --exact-match"),
    "show-ref": Reader("--heads --tags --verify"),
    "for-each-ref": Reader(values=f"--count {_LAYOUT}"),
    "branch": Reader(
        f"-arv --all --remotes --verbose --show-current {_LISTING}",
        values=_LAYOUT,
        needs="--list --contains --merged --no-merged",
    ),
    "tag": Reader(f"-l {_LISTING}", attached="-n", values=_LAYOUT, needs="-l --list --contains"),
    "remote": Reader("-v --verbose", most=0),
    "remote get-url": Reader("--all --push"),
    "worktree list": Reader("--porcelain", most=0),
    "config": Reader(
        "-l --list --get --get-all --get-regexp --global --local --show-origin",
        most=1,
        needs="--get --get-all --get-regexp",
        private=True,
    ),
}
