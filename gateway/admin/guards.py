"""Rules, preconditions and budgets."""

from typing import Any, ClassVar

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import FilteredSelectMultiple
from django.db import models
from django.http import HttpRequest
from django.utils.text import Truncator

from gateway.admin.base.fields import LinesField
from gateway.admin.base.group_choices import offer_approvers
from gateway.admin.base.showing import badge, noting_off
from gateway.admin.base.switched import SwitchedAdmin
from gateway.admin.site import site
from gateway.models import Budget, Precondition, Rule
from gateway.models.guards import Guard
from gateway.policy.controls.coverage import covers
from gateway.policy.visible import visible
from gateway.policy.written.globs import is_glob
from gateway.policy.written.sections import SECTIONS, SELECTORS
from gateway.registry.in_force import current_policy


class GuardForm(forms.ModelForm[Any]):
    globs = LinesField(
        label="Tools by glob",
        required=False,
        help_text="Such as jira_delete_*. A glob, like a server, also covers the tools that are added later.",
    )

    class Meta:
        help_texts = {
            "match": "One to a line: this call's argument, then the earlier call's that must equal it. party: party",
            "require": "One name: condition to a line, checked in order. clear: earlier.result.status == 'clear'",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        offer_approvers(self, blank="The tool's own group")
        if "tools" in self.fields and isinstance(written := self.initial.get("tools"), list):
            globs = [each for each in written if is_glob(str(each))]
            self.initial = {**self.initial, "globs": globs, "tools": [each for each in written if each not in globs]}
        snapshot = current_policy().snapshot
        tags = {tag for tool in snapshot.tools.values() for tag in tool.tags}
        known = {name: getattr(snapshot, name) for name in SELECTORS if name in SECTIONS}
        known |= {"tags": tags, "after": snapshot.tools}
        for name in known.keys() & self.fields.keys():
            # What the row names stays on offer even if it is gone: dropping the last name would cover everything.
            held = self.initial.get(name) or []
            names = sorted({*known[name], *map(str, held if isinstance(held, list) else [held])})
            field: Any = self.fields[name]
            field.choices = [*([("", "Choose a tool")] if name == "after" else []), *((n, visible(n)) for n in names)]
            if not names:
                field.help_text = f"There are no {name} to choose from yet."

    def clean(self) -> dict[str, Any] | None:
        if "tools" in self.cleaned_data:
            self.cleaned_data["tools"] = sorted({*self.cleaned_data["tools"], *self.cleaned_data.get("globs", ())})
        return super().clean()


class GuardAdmin(SwitchedAdmin[Any]):
    # The heading and the fields that are particular to this kind of guard.
    particulars: tuple[str, list[str]]
    form = GuardForm
    list_filter = ["active"]
    search_fields = ["name", *SELECTORS]
    readonly_fields: ClassVar[Any] = ["covered"]

    def get_fieldsets(self, request: HttpRequest, obj: Guard | None = None) -> list[Any]:
        heading, fields = self.particulars
        editing = obj is None or self.has_change_permission(request, obj)
        selectors = ["tools", *["globs"] * editing, *SELECTORS[1:], *["covered"] * bool(obj)]
        return self.with_other_columns(
            [
                (None, {"fields": ["name", "active"]}),
                ("What it covers", {"fields": selectors}),
                (heading, {"fields": fields}),
            ]
        )

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name in SELECTORS:
            many = db_field.name == "tools"
            widget = FilteredSelectMultiple("tools", is_stacked=False) if many else forms.CheckboxSelectMultiple()
            return forms.MultipleChoiceField(required=False, widget=widget, help_text=db_field.help_text)
        if db_field.name == "after":
            return forms.ChoiceField(help_text=db_field.help_text)
        if isinstance(db_field, models.TextField):
            kwargs["widget"] = forms.Textarea(attrs={"rows": 2})
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def status(self, guard: Guard) -> str:
        return badge("On", "good") if guard.active else badge("Switched off", "off")

    @admin.display(description="Tools covered now")
    def covered(self, guard: Guard) -> str:
        policy = current_policy()
        spec = getattr(policy.snapshot, self.sections[0]).get(guard.name)
        tools = [tool for tool in policy.tools.values() if spec and covers(spec, tool)]
        names = ", ".join(noting_off(tool.name, tool.active) for tool in tools) or "-"
        return f"None, as it is switched off. Switched on: {names}" if tools and not spec.active else names

    def covers(self, guard: Guard) -> str:
        groups = [*(f"server {server}" for server in guard.servers), *(f"tag {tag}" for tag in guard.tags)]
        tools = ", ".join([*map(str, guard.tools), *groups]) or "Every tool"
        return _short(f"{tools}, for {', '.join(map(str, guard.agents))}" if guard.agents else tools)


@admin.register(Rule, site=site)
class RuleAdmin(GuardAdmin):
    introduction = (
        "Their order never matters: deny beats ask, and ask beats allow. One that cannot be evaluated denies."
    )
    particulars = ("What it decides", ["when", "then", "message", "approvers", "quorum"])
    list_display = ["name", "status", "covers", "condition", "then"]
    list_filter = ["active", "then"]

    @admin.display(description="when")
    def condition(self, rule: Rule) -> str:
        return _short(rule.when)


@admin.register(Precondition, site=site)
class PreconditionAdmin(GuardAdmin):
    introduction = "A precondition denies a call unless the same run made an earlier call whose result meets it."
    particulars = ("What must come first", ["after", "match", "within", "require", "cite"])
    list_display = ["name", "status", "covers", "after", "within"]


@admin.register(Budget, site=site)
class BudgetAdmin(GuardAdmin):
    introduction = "A budget is charged when a call is sent. Waiting reserves nothing, and nothing sent is refunded."
    particulars = ("What it limits", ["per", "cost", "limit", "window", "over", "enforce_when"])
    list_display = ["name", "status", "covers", "allowance", "over"]

    def allowance(self, budget: Budget) -> str:
        unit = "calls" if budget.cost == "1" else f"of {budget.cost}"
        return _short(f"{budget.limit} {unit} per {budget.per}" + (f" in {budget.window}" if budget.window else ""))


def _short(text: str) -> str:
    return visible(Truncator(" ".join(text.split())).chars(100))
