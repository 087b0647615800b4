"""The programs that change nothing, each with the options under which that is so."""

from dataclasses import dataclass

from gateway.policy.languages.shell.options import Options


@dataclass(frozen=True, slots=True)
class Reader(Options):
    script: str | None = None
    """Set if the first operand is a pattern or a script. With one of these options, it is a path like the rest."""
    text: str | None = None
    """Set if the operands are not paths. Each must match this."""
    most: int | None = None
    """A further operand would be written to."""
    needs: str = ""
    """Without one of these options, operands make it write."""
    private: bool = False
    """It shows what may be secret, and lies in no folder."""


DIGITS = "-0123456789"
_ANY = r"(?s).*"
_NAME = r"[\w.@:+-]+"
_SUM = Reader("-bt --tag")
_GREP = Reader(
    f"{DIGITS} -EFGPHILUZabchilnoqrsvwxz --extended-regexp --fixed-strings --perl-regexp --ignore-case --invert-match"
    " --word-regexp --line-regexp --count --color --colour --files-with-matches --files-without-match --only-matching"
    " --quiet --silent --no-messages --with-filename --no-filename --line-number --null --text --recursive"
    " --line-buffered",
    values="-ABCem --regexp --max-count --after-context --before-context --include --exclude --exclude-dir"
    " --context --binary-files",
    files="-f --file",
    leaving="-R --dereference-recursive",
    script="-ef --regexp --file",
)
_HEAD = Reader(f"{DIGITS} -qvz --quiet --verbose", values="-cn --bytes --lines")

READERS: dict[str, Reader] = {
    # Files
    "cat": Reader("-AETbenstuv --number --number-nonblank --show-all --squeeze-blank"),
    "head": _HEAD,
    "tail": Reader(f"{_HEAD.flags} -Ff --follow", values=_HEAD.values),
    "nl": Reader(values="-bnsvw"),
    "tac": Reader(),
    "wc": Reader("-Lclmw --bytes --chars --lines --words --max-line-length"),
    "od": Reader("-abcdovx", values="-ANjt"),
    "hexdump": Reader("-Cbcdovx", values="-ns"),
    "cmp": Reader("-bls --silent"),
    "comm": Reader("-123"),
    "diff": Reader(
        "-BNZabciqsuwy --brief --unified --color --side-by-side --ignore-all-space --new-file --no-dereference",
        values="-UWx --exclude",
        leaving="-r --recursive",
    ),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "sha512sum", "cksum"), _SUM),
    # Folders
    "ls": Reader(
        "-1ABCFGQRSUXacdfghiklmnopqrstux --all --almost-all --color --classify --directory --full-time --recursive"
        " --group-directories-first --human-readable --reverse",
        values="--sort --time --time-style",
        leaving="-HL --dereference",
    ),
    "tree": Reader(
        "-CDFJadfghinprstu --dirsfirst --du --gitignore --noreport --prune", values="-ILP", leaving="-l", detached=True
    ),
    "stat": Reader("-t --terse", values="-c --format --printf", leaving="-L --dereference"),
    "file": Reader("-bhi --brief --mime --mime-type", leaving="-L"),
    "du": Reader(
        "-Sabchkmsx --all --apparent-size --human-readable --summarize --total",
        values="-d --max-depth --exclude",
        leaving="-L --dereference",
    ),
    "df": Reader("-HPTahiklm --human-readable --inodes --total --output", values="-tx"),
    "realpath": Reader("-emqs"),
    "readlink": Reader("-efmn"),
    "test": Reader("-Ldefrswx", most=1),
    "pwd": Reader("-LP", most=0),
    # Searches and filters
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    "rg": Reader(
        "-0FHINPSUacilnopqsuvwx --files --files-with-matches --files-without-match --count --count-matches --hidden"
        " --no-ignore --no-heading --heading --line-number --no-line-number --ignore-case --smart-case --json --pcre2"
        " --fixed-strings --word-regexp --invert-match --only-matching --multiline --vimgrep --column --stats --null"
        " --with-filename --no-filename --no-messages",
        values="-ABCMTegmrt --regexp --glob --iglob --type --type-not --max-count --max-depth --max-columns --context"
        " --after-context --before-context --color --sort --replace",
        files="-f --file",
        leaving="-L --follow",
        script="-ef --regexp --file --files",
    ),
    "sed": Reader("-Enrsuz --quiet --silent --regexp-extended", values="-e --expression", script="-e --expression"),
    "awk": Reader(values="-F", script=""),
    "jq": Reader("-CMRSacejnrs --raw-output --compact-output --slurp --sort-keys --null-input --tab", script=""),
    "sort": Reader(
        "-MVbcdfghnrsuz --numeric-sort --human-numeric-sort --version-sort --reverse --unique --ignore-case",
        values="-kt --key --field-separator",
    ),
    "uniq": Reader("-Dcdiu --count --repeated --unique", values="-fsw", most=1),
    "cut": Reader("-s --complement", values="-bcdf --delimiter --fields --characters"),
    "paste": Reader("-s", values="-d"),
    "column": Reader("-t", values="-s"),
    "tr": Reader("-cds", text=_ANY),
    # Words
    "basename": Reader("-a", values="-s", text=_ANY),
    "dirname": Reader(text=_ANY),
    "seq": Reader("-w", values="-s", text=r"[\d.]+"),
    "sleep": Reader(text=r"[\d.]+[sm]?"),
    "true": Reader(most=0),
    "false": Reader(most=0),
    # The machine
    "which": Reader("-a", text=_NAME),
    "type": Reader("-Papt", text=_NAME),
    "command": Reader("-Vv", text=_NAME, needs="-Vv"),
    "date": Reader("-Ru --utc --iso-8601", attached="-I", text=r"\+.*"),
    "uname": Reader("-aimnoprsv --all", most=0),
    "hostname": Reader("-Is", most=0),
    "id": Reader("-Ggnu", text=_NAME),
    "whoami": Reader(most=0),
    "nproc": Reader("--all", most=0),
    "uptime": Reader("-ps", most=0),
    "free": Reader("-bghkmtw --human", most=0),
    "lsblk": Reader("-abflp", values="-o", most=0),
    "lscpu": Reader(most=0),
    "env": Reader(most=0, private=True),
    "printenv": Reader(text=_NAME, private=True),
    "ps": Reader("-AFHLTaeflwx --forest --no-headers", values="-CUopu --sort --pid --ppid", text=_NAME, private=True),
    "pgrep": Reader("-acfilnox", values="-Pu", text=_ANY, private=True),
    "ss": Reader("-46alnpstux", most=0, private=True),
    "netstat": Reader("-46alnprstux", most=0, private=True),
    "journalctl": Reader(
        "-bekqrx --no-pager --reverse --utc --user --disk-usage --list-boots",
        values="-SUgnoptu --since --until --unit --lines --priority --output --grep",
        text=r"\w+=.*",
        private=True,
    ),
    **{
        f"systemctl {verb}": Reader(
            "-al --all --failed --full --no-pager --user", values="-npt --state --type", text=_NAME, private=True
        )
        for verb in ("status", "show", "cat", "is-active", "is-enabled", "is-failed", "list-units", "list-timers")
    },
    "docker ps": Reader("-alqs --all --no-trunc", values="-f --filter --format", most=0, private=True),
    "docker images": Reader("-aq --all", values="-f --filter --format", text=_ANY, private=True),
    "docker logs": Reader("-t --timestamps", values="-n --tail --since --until", text=_NAME, private=True),
    "docker inspect": Reader(values="-f --format", text=_NAME, private=True),
}

# A glob or xargs can hand a program any option at all. No option makes one of these write or run anything,
NEVER_WRITE = frozenset({"cat", "head", "tail", "ls", "grep", "egrep", "fgrep", "wc", "du", "stat"})
# but with --files0-from, these take the names of files from a file.
TAKE_LISTS = frozenset({"wc", "du"})

SHOW_VERSIONS = frozenset({"python", "python3", "node", "ruby", "perl", "java", "gcc", "make", "git", "bash"})
