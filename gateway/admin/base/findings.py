"""What the policy check finds, put beside the field that it is about."""

from collections.abc import Collection

from django import forms
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from gateway.policy.check.short_groups import ShortGroup, short_groups
from gateway.policy.check.whole_policy import problems_about
from gateway.policy.problems import Problem
from gateway.policy.visible import visible
from gateway.policy.written.specs import REQUESTER
from gateway.registry.changes import Item
from gateway.registry.in_force import current_policy


def placed(problem: Problem, form: forms.BaseForm, items: Collection[Item]) -> tuple[str | None, str]:
    """The field, if the form has one for it, and the message. A nested key has a field such as `contact_limit`."""
    if problem.place[:2] in items:
        for end in (5, 4, 3):
            if (name := "_".join(map(str, problem.place[2:end]))) in form.fields:
                keys = [key for key in problem.place[end:] if isinstance(key, str)]
                return name, visible(": ".join([*keys, problem.message]))
        # A fault between two keys belongs to the whole item, and its message begins with the one to change.
        name = "name" if problem.of_name else problem.message.partition(" ")[0]
        if len(problem.place) == 2 and name in form.fields:
            return name, visible(problem.message)
    return None, visible(str(problem))


def short_groups_among(items: Collection[Item]) -> list[ShortGroup]:
    """Those that are these items, or that these items need. The policy check speaks for the requester."""
    return [
        short
        for short in (short_groups(current_policy(), items) if items else ())
        if short.group != REQUESTER and any(item in items for item in (("groups", short.group), *short.items))
    ]


def show_warnings(form: forms.BaseForm, items: Collection[Item], shown: Collection[str]) -> list[str]:
    """Add the policy's warnings about these items to the help of the fields `shown`, and return the rest."""
    rest = []
    short = (problem for group in short_groups_among(items) for problem in group.problems())
    for problem in (*problems_about(current_policy(), items), *short) if items else ():
        if problem.place[:2] in items:
            name, message = placed(problem, form, items)
            if name is not None and name in shown:
                # The admin treats a field's own help as HTML.
                help_text = mark_safe(form[name].help_text)
                form[name].help_text = format_html('<span class="finding">Warning: {}</span>{}', message, help_text)
            else:
                rest.append(message)
    return rest
