"""The policy's sections, as the fields of `Snapshot` declare them. Whatever treats sections alike takes them from here.

A new section is a spec and a field of `Registry`, and a model with its migration.
"""

from decimal import Decimal
from typing import get_args

from gateway.policy.written.fields import Section, Spec
from gateway.policy.written.specs import GuardSpec, Registry, Snapshot

SECTIONS: dict[str, Section] = {
    name: mark for name, field in Snapshot.model_fields.items() for mark in field.metadata if isinstance(mark, Section)
}
# Those that a policy file has. The host adds the others.
FILE_SECTIONS = tuple(Registry.model_fields)
# For each section whose items have fields.
SPECS: dict[str, type[Spec]] = {
    name: item
    for name, field in Snapshot.model_fields.items()
    if isinstance(item := get_args(field.annotation)[1], type) and issubclass(item, Spec)
}
NAMED_SECTIONS = tuple(name for name, section in SECTIONS.items() if section.as_list)
EXPRESSION_SECTIONS = tuple(name for name, section in SECTIONS.items() if section.expressions)
GUARD_SECTIONS = tuple(name for name, spec in SPECS.items() if issubclass(spec, GuardSpec))
# The fields by which a guard says what it covers.
SELECTORS = tuple(name for name in GuardSpec.model_fields if name != "active")
# The sections and fields that are exact numbers, which a float would round.
AMOUNTS = tuple(
    (section, name)
    for section, spec in SPECS.items()
    for name, field in spec.model_fields.items()
    if field.annotation is Decimal
)


def sections_held_by(model: str) -> tuple[str, ...]:
    """The sections in which a row of this model appears, its own first."""
    return tuple(name for name, section in SECTIONS.items() if section.model == model)
