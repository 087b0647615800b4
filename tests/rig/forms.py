"""A page's forms, read and sent as a browser without JavaScript would."""

from html.parser import HTMLParser
from urllib.parse import urljoin


class Page(HTMLParser):
    """A page as it was when it was opened, however often its buttons are pressed."""

    def __init__(self, client, path=None, *, answer=None):
        super().__init__()
        answer = answer or client.get(path, follow=True)
        self.client, self.text, self.path = client, answer.text, answer.wsgi_request.get_full_path()
        self.forms, self.fields, self.buttons = {}, [], []
        self._form = self._select = self._reading = None
        self.feed(self.text)

    def handle_starttag(self, tag, attrs):
        given = {"form": self._form, "tag": tag, "text": ""} | dict(attrs)
        if tag == "form":
            self._form = given.get("id", len(self.forms))
            self.forms[self._form] = given
        elif tag == "button" or given.get("type") == "submit":
            self.buttons.append(given | {"text": given.get("value", "") if tag == "input" else ""})
            self._reading = self.buttons[-1] if tag == "button" else None
        elif tag in ("input", "select", "textarea") and "name" not in given:
            self._select = {"values": []}
        elif tag == "select":
            self._select = given | {"values": []}
            self.fields.append(self._select)
        elif tag == "option" and "selected" in given:
            self._select["values"].append(given["value"])
        elif tag == "textarea":
            self.fields.append(given)
            self._reading = given
        elif tag == "input" and ("checked" in given or given.get("type") not in ("checkbox", "radio")):
            self.fields.append(given | {"values": [given.get("value", "on" if "checked" in given else "")]})

    def handle_endtag(self, tag):
        if tag == "form":
            self._form = None
        elif tag in ("button", "textarea"):
            self._reading = None

    def handle_data(self, data):
        if self._reading:
            self._reading["text"] += data

    def offers(self, label):
        return any(button["text"].strip() == label for button in self.buttons)

    def sent_by(self, label, /, **typed):
        """The address and the fields that the first button with this label sends."""
        button = next(button for button in self.buttons if button["text"].strip() == label)
        fields = [field for field in self.fields if field["form"] == button["form"]]
        data = {field["name"]: field.get("values", [field["text"].removeprefix("\n")]) for field in fields}
        if "name" in button:
            data[button["name"]] = button.get("value", "")
        address = button.get("formaction") or self.forms[button["form"]].get("action") or ""
        return urljoin(self.path, address), data | typed

    def press(self, label, /, **typed):
        return self.client.post(*self.sent_by(label, **typed), follow=True)
