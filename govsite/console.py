"""The `govsite` command. Exit status: 0 fine, 1 a check failed, 2 bad usage or input, 4 integrity failure, 5 crash."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress

BAD_USAGE = 2
INTEGRITY_FAILURE = 4
CRASH = 5

USAGE = """\
Govsite: a governed MCP gateway.

  govsite demo                 serve the examples, in a data folder of their own
  govsite init CONFIG          from a client's MCP config file to a working set-up
  govsite serve                serve the dashboard and the gateway
  govsite stdio                relay a stdio client to the gateway
  govsite hook CLIENT          ask the gateway, as a coding client's hook

  govsite servers              import | sync | list | instructions
  govsite policy               check | lock | diff | replay | suggest | apply | export
  govsite hooks add CLIENT     govern a coding agent's own shell and editor
  govsite keys                 create | list | revoke
  govsite users                add | list | switch-off | switch-on
  govsite signon               list | reset | link
  govsite tools AGENT          what an agent can reach, and why not the rest
  govsite approvals            list | show | approve | reject | edit
  govsite allowances           add | list | revoke
  govsite runs                 start | list | show | finish | rollback | resolve | undo
  govsite audit                verify | export | checkpoint | key | receipt | erase
  govsite notifications        test | list
  govsite evals [PATH]         play cases against a policy; mutate it to test the cases
  govsite evalruns             list | show | compare | export | import
  govsite cases                save | copy
  govsite check --deploy       what to put right before serving a network
  govsite backup FILE          write the database to one file
  govsite restore FILE         fill an empty installation from that file
  govsite restored             after a restore by other means, before serving
  govsite adoptkeys            change the secret key or the encryption key

`govsite COMMAND --help` has the details, and `govsite help` lists Django's commands too.
"""

# These must see the schema as it is, or do not touch it.
_WITHOUT_MIGRATING = {"help", "migrate", "makemigrations", "showmigrations", "sqlmigrate", "dbshell"}
# An auditor needs no keys to export the log.
_WITH_ANY_KEYS = {"adoptkeys", "audit"}


def main(argv: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    if argv is None:
        # A hook that failed here would exit with a status on which its client does not block.
        with suppress(Exception):
            _use_utf8()
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        return CRASH


def _use_utf8() -> None:
    """Policies, exports and JSON are UTF-8, whatever the locale. Only a terminal keeps an encoding of its own."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # Arguments, paths and servers' commands need it too, and Python settles their encoding as it starts.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def _run(arguments: list[str]) -> int:
    # `govsite hook` starts before each use of an agent's tool, so every command imports only what it needs.
    match arguments:
        case [] | ["-h" | "--help"]:
            print(USAGE, end="")
            return 0
        case ["--version" | "version"]:
            from importlib.metadata import version

            print(version("govsite"))
            return 0
        case ["hook", *rest]:
            from gateway.hook import command as hook

            return hook.main(rest)
        case ["stdio", *rest]:
            # The relay runs as the agent's user, so it must load no settings and open no data folder.
            from gateway.mcp.relay import command as relay

            return relay.main(rest)
        case ["audit", "verify", *rest]:
            # An auditor's machine has no installation, and must not be given one.
            from gateway.audit import offline

            if offline.is_offline(options := offline.parse(rest)):
                return offline.main(options)
        case ["demo", *rest] if "--check" in rest:
            import tempfile

            # The check moves money and spends a budget, so it must start afresh and leave the demo's data alone.
            with tempfile.TemporaryDirectory(prefix="govsite-check-", ignore_cleanup_errors=True) as folder:
                os.environ["GOVSITE_HOME"] = folder
                return _run_django(arguments)
    return _run_django(arguments)


def _run_django(arguments: list[str]) -> int:
    # Nearly all that imports and migrations build is kept, so the collector would scan it in vain, and again at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands
    from django.db import OperationalError, ProgrammingError

    from govsite import home
    from govsite.schema import bring_up_to_date

    command = arguments[0]
    os.environ["DJANGO_SETTINGS_MODULE"] = "govsite.settings"
    try:
        if command == "demo":
            os.environ["GOVSITE_HOME"] = str(home.demo_home())
            os.environ.pop("GOVSITE_DATABASE_URL", None)
        django.setup()
        if command != "help" and command not in get_commands():
            print(f"govsite: there is no command {command!r}.\n\n{USAGE}", end="", file=sys.stderr)
            return BAD_USAGE
        if command not in _WITHOUT_MIGRATING and not {"-h", "--help"}.intersection(arguments):
            bring_up_to_date()
            if command not in _WITH_ANY_KEYS and (fault := _keys_fault()):
                print(f"govsite: {fault}", file=sys.stderr)
                return INTEGRITY_FAILURE
    except (ImproperlyConfigured, OperationalError, ProgrammingError, OSError) as error:
        print(f"govsite: cannot open its settings, data folder or database: {error}", file=sys.stderr)
        return BAD_USAGE
    execute_from_command_line(["govsite", *arguments])
    return 0


def _keys_fault() -> str:
    from gateway.audit.fingerprints import KeysDiffer, check_keys

    try:
        check_keys()
    except KeysDiffer as error:
        return str(error)
    return ""
