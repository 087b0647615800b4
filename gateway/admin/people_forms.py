"""The forms for users and groups."""

from typing import Any

from django import forms
from django.contrib.admin.widgets import FilteredSelectMultiple
from django.contrib.auth import forms as auth
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User

from gateway.identity import people
from gateway.refusals import Refused

_AUDITOR = "Reads every request and the whole log, and changes nothing. A superuser is one anyway."


class NewUserForm(auth.AdminUserCreationForm[User]):
    auditor = forms.BooleanField(required=False, help_text=_AUDITOR)
    # Of the password that was sent. Hashing is slow, and this form is saved under the log's lock.
    hashed = ""

    def set_password_and_save(self, user: User, commit: bool = True, **kwargs: Any) -> User:
        user.password = self.hashed if self.hashed and self.cleaned_data["set_usable_password"] else make_password(None)
        if commit:
            user.save()
        return user


class UserForm(auth.UserChangeForm[User]):
    auditor = forms.BooleanField(required=False, help_text=_AUDITOR)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["auditor"] = people.auditing() in self.initial.get("user_permissions", ())


class PasswordForm(auth.AdminPasswordChangeForm):  # type: ignore[type-arg]
    def clean(self) -> Any:
        if self.cleaned_data.get("usable_password") == "false" and people.is_only_superuser(self.user):
            raise forms.ValidationError({"usable_password": people.only_superuser(self.user)})
        return super().clean()


class GroupForm(forms.ModelForm[Group]):
    members = forms.ModelMultipleChoiceField(
        User.objects.order_by("username"), required=False, widget=FilteredSelectMultiple("members", is_stacked=False)
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["members"] = list(self.instance.user_set.all())

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        try:
            people.check_group_name(name)
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return name
