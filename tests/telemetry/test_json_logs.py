import json
import logging
import subprocess
import sys

import pytest

from gateway.telemetry.json_logs import JsonHandler
from tests.telemetry.rig import CANARY


@pytest.fixture
def written(capsys):
    """Gives a logger by name, and the one line that it wrote."""

    def write(name, message, *values, **options):
        logger = logging.Logger(name)
        logger.addHandler(JsonHandler())
        logger.error(message, *values, **options)
        printed = capsys.readouterr().err
        assert CANARY not in printed
        return printed and json.loads(printed)

    return write


def test_an_exception_is_its_type_and_stack_and_causes_and_never_its_text(written):
    try:
        try:
            raise OSError(28, CANARY, CANARY)
        except OSError as error:
            error.add_note(CANARY)
            raise ExceptionGroup(CANARY, [KeyError(CANARY)]) from error
    except ExceptionGroup as group:
        line = written("gateway.example", "Entry %s failed: %s", 7, group, exc_info=True)
    assert line["message"] == "Entry 7 failed: ExceptionGroup, from KeyError, from OSError (ENOSPC)"
    assert [each["type"] for each in line["exceptions"]] == ["ExceptionGroup", "KeyError", "OSError (ENOSPC)"]
    assert line["exceptions"][0]["stack"][0].startswith(__file__)


def test_a_librarys_message_is_written_without_what_was_put_into_it(written):
    assert written("library", "Cannot get %s", CANARY, extra={"fields": {"a": CANARY}})["message"] == "Cannot get %s"
    for message in (f"Cannot get {CANARY}", ValueError(CANARY)):
        line = written("library", message)
        assert "left out" in line["message"] and line["source"].startswith(__file__)


def test_a_line_break_forges_no_line_and_a_broken_record_prints_no_values(written):
    assert written("gateway.example", "Server %s", 'a\n{"level": "INFO"}')["level"] == "ERROR"
    assert written("gateway.example", "Entry %d", CANARY) == ""


def test_what_python_would_print_by_itself_goes_the_same_way():
    program = """if True:
        import sys, threading, warnings
        from gateway.telemetry.json_logs import configure
        handlers = {"stderr": {"class": "gateway.telemetry.json_logs.JsonHandler"}}
        root = {"handlers": ["stderr"]}
        configure({"version": 1, "disable_existing_loggers": False, "handlers": handlers, "root": root})
        def fail(*_): raise ValueError(sys.argv[1])
        warnings.warn(sys.argv[1])
        (thread := threading.Thread(target=fail)).start(), thread.join()
        type("Dying", (), {"__del__": fail})()
        fail()
    """
    printed = subprocess.run([sys.executable, "-c", program, CANARY], capture_output=True, text=True).stderr
    assert [json.loads(line)["level"] for line in printed.splitlines()] == ["WARNING", *["CRITICAL"] * 3]
    assert CANARY not in printed
