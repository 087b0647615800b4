import pytest
from django import forms
from django.contrib.admin.utils import quote

from gateway.registry.in_force import current_policy


class Admin:
    """A superuser who submits the admin's own forms."""

    def __init__(self, site, user):
        self.site, self.user, self.client = site, user, site.pages(user)

    def url(self, row, view="change"):
        base = f"/admin/{row._meta.app_label}/{row._meta.model_name}/"
        return base if view == "list" else f"{base}add/" if isinstance(row, type) else f"{base}{quote(row.pk)}/{view}/"

    def text(self, row, view="change"):
        response = self.client.get(self.url(row, view))
        assert response.status_code == 200
        return response.text

    def save(self, row, **typed):
        """Open a row's form, or a model's empty one, change some fields and submit it."""
        context = self.client.get(self.url(row)).context
        parts = [context["adminform"].form]
        for inline in context["inline_admin_formsets"]:
            parts += [inline.formset.management_form, *inline.formset.forms]
        return self.client.post(self.url(row), _values(parts) | typed, follow=True)

    def act(self, action, *rows, **more):
        data = {"action": action, "_selected_action": [row.pk for row in rows], **more}
        return self.client.post(self.url(rows[0], "list"), data, follow=True)

    def state(self):
        return current_policy().version, len(self.site.entries(kind="policy"))


def _values(parts: list[forms.Form]):
    values = {field.html_name: field.value() for form in parts for field in form}
    return {name: value for name, value in values.items() if value is not None and value is not False}


@pytest.fixture
def admin(site):
    site.apply()
    return Admin(site, site.user("ada", admin=True))
