"""`{% csrf_token %}`, extended with the fields `once` and `on_screen`. So no form lacks them, Django's own included."""

import secrets

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html_join

from gateway.web.forms.on_screen import ON_SCREEN
from gateway.web.forms.once import ONCE

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    fields = {ONCE: secrets.token_hex(16), ON_SCREEN: context.get(ON_SCREEN)}
    given = ((name, value) for name, value in fields.items() if value)
    return CsrfTokenNode().render(context) + format_html_join("", '<input type="hidden" name="{}" value="{}">', given)
