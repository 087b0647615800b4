"""The shell and SQL functions, as expressions call them."""

import pytest

from gateway.policy.cel.expressions import Bindings, EvaluationError, Expression

BINDINGS = Bindings(args={"read": "cat /srv/a", "make": "make -C /srv"}, lists={"folders": ("/srv",)})


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("[shell_reads(args.read), shell_reads(args.make)]", [True, False]),
        ("[shell_reads(args.read, lists.folders), shell_reads(args.read, [])]", [True, False]),
        ('[shell_runs(args.make, ["make"]), shell_runs(args.make, ["make"], ["/home"])]', [True, False]),
        ("shell_commands(args.make)", ["make"]),
        ('[sql_reads("SELECT 1", "mysql"), sql_reads("DELETE FROM a", "mysql")]', [True, False]),
        ('sql_tables("DELETE FROM a", "sqlite")', ["a"]),
    ],
)
def test_each_form_can_be_called(source, value):
    assert Expression(source).value(BINDINGS) == value


@pytest.mark.parametrize("source", ['shell_commands("$secret")', 'sql_tables("SELECT secret()", "sqlite")'])
def test_what_cannot_be_read_fails_without_being_quoted(source):
    with pytest.raises(EvaluationError, match=source.partition("(")[0]) as raised:
        Expression(source).value(BINDINGS)
    assert "secret" not in str(raised.value)
