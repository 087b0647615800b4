"""The classes that come from the library's binary describe what the library writes."""

import pytest
from cel_expr_python import cel

from gateway.policy.cel import messages
from gateway.policy.cel.expressions import Expression, ExpressionError


def test_the_classes_know_every_field_that_the_library_writes():
    serialized = cel.NewEnv().compile('[{"a": 1.5}].map(x, has(x.a) ? [b"b", 2u, null] : [x.a]).size()').serialize()
    known = messages.unpacked(serialized)
    known.DiscardUnknownFields()
    assert known == messages.unpacked(serialized)
    assert cel.NewEnv().deserialize(messages.packed(known)).eval().value() == 1


def test_a_build_of_the_library_without_the_schema_is_refused(monkeypatch, tmp_path):
    (binary := tmp_path / "cel.so").write_bytes(b"another build")
    monkeypatch.setattr(cel, "__file__", str(binary))
    with pytest.raises(ImportError, match="Install the version"):
        messages._schema()


@pytest.mark.parametrize("name", ["cel.expr.Expr", "google.protobuf.FileDescriptorProto"])
def test_an_expression_cannot_name_the_messages_that_the_process_has_loaded(name):
    with pytest.raises(ExpressionError, match="undeclared"):
        Expression(name + "{}")
