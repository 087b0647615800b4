"""pydantic tries every member of a union, even once one has fitted. For a part of a result, that doubles the cost."""

from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, Field, create_model

M = TypeVar("M", bound=BaseModel)


def with_first_fit(result: type[M]) -> type[M]:
    """One of the SDK's models of a tool's result. It accepts the same results."""
    [part] = get_args(result.model_fields["content"].annotation)
    parts: Any = list[Annotated[part, Field(union_mode="left_to_right")]]  # type: ignore[valid-type]
    return create_model(result.__name__, __base__=result, content=(parts, ...))
