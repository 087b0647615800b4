"""The Protocol Buffers classes of a compiled expression, generated from the schema that the CEL library was built with.

The library ships that schema only inside its binary, which is no promise of its makers: pyproject.toml therefore bounds
its version. Their one package of ready classes, xds-protos, overwrites files of OpenTelemetry and so breaks tracing.
"""

import mmap
from pathlib import Path
from typing import Any, TypeAlias

from cel_expr_python import cel
from google.protobuf import any_pb2, duration_pb2, empty_pb2, message_factory, struct_pb2, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool

# The classes are made on import, so a type checker cannot know their fields. CEL's syntax.proto describes them.
Message: TypeAlias = Any


def _schema() -> DescriptorPool:
    pool = DescriptorPool()
    for imported in (duration_pb2, empty_pb2, struct_pb2, timestamp_pb2):
        pool.AddSerializedFile(imported.DESCRIPTOR.serialized_pb)
    with Path(cel.__file__).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
        for name in ("cel/expr/syntax.proto", "cel/expr/checked.proto"):
            pool.AddSerializedFile(_descriptor_in(binary, name))
    return pool


def _descriptor_in(binary: mmap.mmap, name: str) -> bytes:
    """protoc embeds each file's descriptor whole. It opens with the file's name and closes with its syntax."""
    opening = FileDescriptorProto(name=name, package="cel.expr").SerializeToString()
    closing = FileDescriptorProto(syntax="proto3").SerializeToString()
    if (start := binary.rfind(opening)) < 0 or (end := binary.find(closing, start)) < 0:
        raise ImportError(f"This build of cel-expr-python lacks {name}. Install the version that Govsite requires.")
    return binary[start : end + len(closing)]


_SCHEMA = _schema()
Expr: Message = message_factory.GetMessageClass(_SCHEMA.FindMessageTypeByName("cel.expr.Expr"))
_CheckedExpr: Message = message_factory.GetMessageClass(_SCHEMA.FindMessageTypeByName("cel.expr.CheckedExpr"))


def unpacked(serialized: bytes) -> Message:
    """The cel.expr.CheckedExpr that the library has serialized."""
    return _CheckedExpr.FromString(any_pb2.Any.FromString(serialized).value)


def packed(checked: Message) -> bytes:
    envelope = any_pb2.Any()
    envelope.Pack(checked)
    return bytes(envelope.SerializeToString())


def parts_of(expr: Message) -> list[Message]:
    """The expressions directly inside this one. To change one of them changes it."""
    match expr.WhichOneof("expr_kind"):
        case "select_expr":
            return [expr.select_expr.operand]
        case "call_expr":
            call = expr.call_expr
            return [call.target, *call.args] if call.HasField("target") else list(call.args)
        case "list_expr":
            return list(expr.list_expr.elements)
        case "struct_expr":
            return [
                part
                for entry in expr.struct_expr.entries
                for part in ((entry.map_key, entry.value) if entry.HasField("map_key") else (entry.value,))
            ]
        case "comprehension_expr":
            loop = expr.comprehension_expr
            return [loop.iter_range, loop.accu_init, loop.loop_condition, loop.loop_step, loop.result]
        case _:
            return []
