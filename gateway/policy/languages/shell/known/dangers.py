"""What programs are known to do beyond changing files in place. Unlike the readers, these lists cannot be whole."""

from enum import Enum


class Danger(Enum):
    DELETES = "deletes files or data"
    DISCARDS = "may discard work"
    NETWORK = "reaches the network"
    PRIVILEGES = "raises privileges, or changes who has them"
    SYSTEM = "changes the machine or its processes"
    INLINE = "may run code that is given inline"
    STDIN = "runs whatever it is fed or typed"
    SHELL = "may change the shell or its variables"
    LINKS = "makes a link, which may lead out of a folder"


def _each(listed: dict[Danger, str]) -> dict[str, Danger]:
    return {name: danger for danger, names in listed.items() for name in names.split()}


# By a program's name, without its version.
ALWAYS = _each(
    {
        Danger.DELETES: "rm rmdir unlink shred truncate dd trash rimraf wipefs mkfs mkfs.ext fdisk parted dropdb",
        Danger.NETWORK: "curl wget ssh scp sftp rsync nc ncat netcat socat telnet ftp ping dig nslookup host nmap http"
        " https traceroute whois openssl mail sendmail gh glab aws gcloud gsutil az kubectl helm terraform ansible"
        " ansible-playbook apt apt-get yum dnf apk pacman brew snap npx bunx uvx pipx twine easy_install ensurepip"
        " http.server smtplib ftplib urllib.request webbrowser aria2c rclone psql mysql mongosh redis-cli",
        Danger.PRIVILEGES: "sudo doas su pkexec runuser chroot nsenter unshare setpriv setcap chown chgrp passwd"
        " useradd usermod userdel visudo docker podman docker-compose",
        Danger.SYSTEM: "kill pkill killall reboot shutdown halt poweroff systemctl service launchctl mount umount"
        " crontab iptables nft sysctl modprobe dpkg rpm",
        Danger.INLINE: "eval trap watch parallel flock script strace ltrace taskset chrt at batch tmux screen expect"
        " timeit runpy cprofile profile trace osascript sqlite xvfb-run gawk mawk nawk",
        Danger.STDIN: "vi vim nvim nano emacs ed ex less more man top htop gdb pdb code asyncio ipython irb bpython",
        Danger.SHELL: "cd pushd popd alias unalias export unset set shopt declare typeset readonly local let read hash"
        " enable mapfile readarray bind fc umask ulimit exec exit printf test",
        Danger.LINKS: "ln link",
    }
)

# The usual words for it, wherever they stand among the arguments of a program that has subcommands.
VERBS = _each(
    {
        Danger.DELETES: "rm remove delete destroy drop prune purge clean distclean uninstall flush --delete",
        Danger.NETWORK: "install reinstall add get update upgrade download upload fetch pull push clone publish deploy"
        " release login sync",
        Danger.INLINE: "exec eval --eval --exec",
        Danger.STDIN: "shell repl console",
    }
)

_PACKAGES = {
    Danger.NETWORK: "i in ins inst insta instal isnt isntall it ci up audit view info search outdated create init"
    " dlx x",
    Danger.DELETES: "r un unlink",
    Danger.INLINE: "-c -e --call",
}
# By a program's name, or by git and its subcommand: the words that make it so.
WORDS: dict[str, dict[Danger, str]] = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _PACKAGES),
    "find": {Danger.DELETES: "-delete"},
    "pip": {Danger.NETWORK: "wheel index search --outdated"},
    "uv": {Danger.NETWORK: "lock tool compile"},
    "go": {Danger.NETWORK: "tidy", Danger.INLINE: "-exec -toolexec"},
    "make": {Danger.INLINE: "-E --eval -"},
    "pytest": {Danger.STDIN: "--pdb --trace", Danger.DELETES: "--basetemp"},
    "cp": {Danger.LINKS: "-s -l --symbolic-link --link"},
    "rg": {Danger.INLINE: "--pre --hostname-bin"},
    "sort": {Danger.INLINE: "--compress-program"},
    "zip": {Danger.DELETES: "-m -d --move", Danger.INLINE: "-T --unzip-command"},
    "tar": {
        Danger.DELETES: "--remove-files --recursive-unlink",
        Danger.INLINE: "-I -F --to-command --checkpoint-action --use-compress-program --rsh-command --info-script",
    },
    "git push": {
        Danger.DELETES: "-d --delete --prune --mirror",
        Danger.DISCARDS: "-f --force --force-with-lease",
        Danger.INLINE: "--exec --receive-pack",
    },
    **{f"git {name}": {Danger.INLINE: "--upload-pack"} for name in ("fetch", "pull", "ls-remote")},
    "git clone": {Danger.INLINE: "-c -u --config --upload-pack"},
    "git submodule": {Danger.INLINE: "foreach"},
    "git reset": {Danger.DISCARDS: "--hard --merge --keep"},
    "git switch": {Danger.DISCARDS: "-f -C --force --force-create --discard-changes"},
    "git checkout": {Danger.DISCARDS: "-f -B --force --"},
    "git branch": {Danger.DELETES: "-d -D --delete", Danger.DISCARDS: "-f -M -C --force"},
    "git tag": {Danger.DELETES: "-d --delete", Danger.DISCARDS: "-f --force"},
    "git stash": {Danger.DELETES: "drop clear"},
    "git reflog": {Danger.DELETES: "expire delete"},
    "git worktree": {Danger.DELETES: "remove prune"},
    "git rebase": {Danger.INLINE: "-x --exec", Danger.STDIN: "-i --interactive"},
    "git bisect": {Danger.INLINE: "run"},
    "git grep": {Danger.INLINE: "-O --open-files-in-pager"},
    "git archive": {Danger.NETWORK: "--remote", Danger.INLINE: "--exec"},
}

PATTERNS = {
    # A variable may hold a command.
    "make": (Danger.INLINE, r"\w+[:+?!]*="),
    "chmod": (Danger.PRIVILEGES, r"[ugoarwxX,+=-]*[+=][rwxXt]*s|0*[2-7]\d{3}$"),
}

GIT = _each(
    {
        Danger.DELETES: "clean rm prune gc update-ref filter-branch filter-repo",
        Danger.DISCARDS: "restore checkout checkout-index read-tree",
        Danger.NETWORK: "push pull fetch clone remote ls-remote submodule subtree lfs svn daemon send-email send-pack"
        " fetch-pack request-pull",
        Danger.INLINE: "config difftool mergetool for-each-repo credential",
    }
)

# These start a program, or give one another name, in a way that is not read here.
HIDE_PROGRAMS = frozenset(
    {"ssh", "su", "runuser", "pkexec", "chroot", "nsenter", "unshare", "setpriv", "alias", "hash", "enable", "coproc"}
)

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "pwsh", "powershell"})
# Each runs the file that is its first operand. With any option but these before it, it may run something else.
INTERPRETERS = {
    **dict.fromkeys(SHELLS, "-enuvx"),
    **dict.fromkeys(("node", "nodejs", "tsx", "ts-node"), "--test --check --no-warnings --enable-source-maps"),
    **dict.fromkeys(("perl", "ruby"), "-w"),
    **dict.fromkeys(("php", "lua", "rscript", "julia", "tclsh", "pypy", "source", "."), ""),
}

# These run nothing of the agent's, and their arguments are names, not subcommands.
FILE_TOOLS = frozenset({"mkdir", "touch", "cp", "mv", "chmod", "tee", "sed", "patch", "tar", "zip", "unzip", "gzip"})
TEST_RUNNERS = frozenset({"pytest", "py.test", "unittest", "jest", "vitest", "mocha", "rspec", "phpunit"})
