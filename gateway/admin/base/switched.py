"""Rows that history names, and that are therefore switched off and never deleted."""

from collections.abc import Collection
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import flatten_fieldsets
from django.db.models import QuerySet
from django.http import HttpRequest

from gateway.admin.base.attempts import attempt_of
from gateway.admin.base.governed import GovernedAdmin
from gateway.admin.base.listing import M
from gateway.admin.base.shown_rows import names_of


class SwitchedAdmin(GovernedAdmin[M]):
    active_field = "active"
    actions = ["activate", "switch_off"]
    stopping_actions = ("switch_off",)

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def with_other_columns(self, fieldsets: Any, *, but: Collection[str] = ()) -> list[Any]:
        """The fieldsets, and one more for editable columns that they leave out, so that a new column shows up."""
        placed = [*flatten_fieldsets(fieldsets), *but]
        columns = (*self.opts.fields, *self.opts.many_to_many)
        others = [c.name for c in columns if c.editable and not c.primary_key and c.name not in placed]
        return [*fieldsets, ("More", {"fields": others})] if others else list(fieldsets)

    @admin.action(description="Activate selected %(verbose_name_plural)s", permissions=["change"])
    def activate(self, request: HttpRequest, rows: QuerySet[M]) -> None:
        for row in rows:
            self.refuse_unseen_drift(request, row)
        self._switch(request, rows, active=True)

    @admin.action(description="Switch off selected %(verbose_name_plural)s", permissions=["change"])
    def switch_off(self, request: HttpRequest, rows: QuerySet[M]) -> None:
        # Drift must not stand in the way of stopping something.
        for row in rows:
            if self.items_of(row) & attempt_of(request).drifted:
                warning = f"Someone edited {row} from outside. Check it before you activate it again."
                self.message_user(request, warning, messages.WARNING)
        self._switch(request, rows, active=False)

    def _switch(self, request: HttpRequest, rows: QuerySet[M], *, active: bool) -> None:
        for row in rows:
            setattr(row, self.active_field, active)
            self.save_row(request, row)
            self.log_change(request, row, "Activated." if active else "Switched off.")
        names = names_of(rows)
        attempt_of(request).change.summary = f"{'Activate' if active else 'Switch off'} {names}"
        self.message_user(request, f"{'Activated' if active else 'Switched off'}: {names}.")
