"""The lists that expressions read."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from gateway.admin.base.fields import ValuesField
from gateway.admin.base.governed import GovernedAdmin
from gateway.admin.base.showing import noting_off
from gateway.admin.site import site
from gateway.models import NamedList
from gateway.policy.file.applying import list_users
from gateway.registry.in_force import current_policy


@admin.register(NamedList, site=site)
class NamedListAdmin(GovernedAdmin[NamedList]):
    introduction = "Expressions read a list as lists.NAME. One that an expression names cannot be deleted."
    list_display = ["name", "size", "used_by"]
    search_fields = ["name", "values"]
    readonly_fields = ["used_by"]

    def get_fields(self, request: HttpRequest, obj: NamedList | None = None) -> list[Any]:
        return ["name", "values", *(["used_by"] if obj else [])]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "values":
            note = 'One to a line. 12 is a number and true is a boolean: write "12" or "007" for text.'
            return ValuesField(required=False, help_text=note)
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, permissions, protected = super().get_deleted_objects(objs, request)
        uses = [f"{row} is used by {user}" for row in objs for user in _users(row)]
        return deleted, counts, permissions, [*protected, *uses]

    @admin.display(description="values")
    def size(self, row: NamedList) -> int | None:
        return len(row.values) if isinstance(row.values, list) else None

    def used_by(self, row: NamedList) -> str:
        return ", ".join(_users(row)) or "-"


def _users(row: NamedList) -> list[str]:
    snapshot = current_policy().snapshot
    users = list_users(snapshot).get(row.name, ())
    return [noting_off(f"{section}.{name}", getattr(snapshot, section)[name].active) for section, name in users]
