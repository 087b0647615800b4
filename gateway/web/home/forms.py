"""The form for a new key."""

from django import forms
from django.http import QueryDict

from gateway.identity.consents import agents_for
from gateway.setup.clients.known import Client
from gateway.web.roles import Viewer


class KeyForm(forms.Form):
    agent = forms.ChoiceField(error_messages={"invalid_choice": "Choose one of the agents that you may use."})
    client = forms.TypedChoiceField(
        coerce=Client,
        # Claude Desktop's file takes only a command, and Govsite may not be installed on the person's machine.
        choices=[
            (each.value, "Another client" if each is Client.OTHER else each.label)
            for each in Client
            if each is not Client.CLAUDE_DESKTOP
        ],
    )
    label = forms.CharField(required=False, max_length=100, help_text="Optional. Where it is used, such as a laptop.")

    def __init__(self, viewer: Viewer, data: QueryDict | None = None) -> None:
        super().__init__(data, label_suffix="")
        agent = self.fields["agent"]
        assert isinstance(agent, forms.ChoiceField)
        agent.choices = [(name, name) for name in agents_for(viewer.policy, viewer.user.username)]
