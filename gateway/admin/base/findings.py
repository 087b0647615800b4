"""What the policy check finds, put beside the field that it is about."""

from collections.abc import Collection

from django import forms
from django.conf import settings
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from gateway.policy.check.whole_policy import check
from gateway.policy.problems import Problem
from gateway.policy.visible import visible
from gateway.registry.changes import Item
from gateway.registry.in_force import current_policy


def placed(problem: Problem, form: forms.BaseForm, items: Collection[Item]) -> tuple[str | None, str]:
    """The field, if the form has one for it, and the message. A nested key has a field such as `contact_limit`."""
    if problem.place[:2] in items:
        for end in (5, 4, 3):
            if (name := "_".join(map(str, problem.place[2:end]))) in form.fields:
                keys = [key for key in problem.place[end:] if isinstance(key, str)]
                return name, visible(": ".join([*keys, problem.message]))
    return None, visible(str(problem))


def show_warnings(form: forms.BaseForm, items: Collection[Item], shown: Collection[str]) -> list[str]:
    """Add the policy's warnings about these items to the help of the fields `shown`, and return the rest."""
    rest = []
    for problem in check(current_policy().snapshot, settings.GOVSITE_FORBIDDEN_SCOPES) if items else ():
        if problem.place[:2] in items:
            name, message = placed(problem, form, items)
            if name is not None and name in shown:
                # The admin treats a field's own help as HTML.
                help_text = mark_safe(form[name].help_text)
                form[name].help_text = format_html('<span class="finding">Warning: {}</span>{}', message, help_text)
            else:
                rest.append(message)
    return rest
