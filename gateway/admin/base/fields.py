"""Form fields for columns that hold JSON. Nobody has to type JSON into them."""

import json
import re
from contextlib import suppress
from typing import Any

from django import forms

from gateway.models.columns import JsonText
from gateway.policy.file.yaml_tree import resolved
from gateway.policy.values import Json

_PAIR = re.compile(r"(.+?):(?:\s+|$)(.*)")


class LinesField(forms.Field):
    """A list of strings, typed one to a line."""

    widget = forms.Textarea(attrs={"rows": 3, "placeholder": "One to a line"})

    def prepare_value(self, value: list[Json] | str | None) -> str:
        return "\n".join(map(self.line_for, value)) if isinstance(value, list) else value or ""

    def to_python(self, value: str | None) -> list[Json]:
        return [self.item_for(line.strip()) for line in lines_of(value) if line.strip()]

    def line_for(self, item: Json) -> str:
        return str(item)

    def item_for(self, line: str) -> Json:
        return line


class ValuesField(LinesField):
    """As in the policy file, 12 is a number and true is a boolean unless they are between double quotes."""

    widget = forms.Textarea(attrs={"rows": 12, "placeholder": "One to a line"})

    def line_for(self, item: Json) -> str:
        bare = isinstance(item, str) and item.isprintable() and item == item.strip() != ""
        return str(item) if bare and self.item_for(item) == item else json.dumps(item, ensure_ascii=False)

    def item_for(self, line: str) -> Json:
        if line.startswith('"'):
            with suppress(ValueError):
                return json.loads(line)
        value = resolved(line)
        return line if value is None or value in (float("inf"), float("-inf")) else value

    def validate(self, value: list[Json]) -> None:
        if any(isinstance(item, str) and re.search(r"[\x00\ud800-\udfff]", item) for item in value):
            raise forms.ValidationError("A value holds a NUL or a lone surrogate. Remove it.")


class PairsField(forms.Field):
    """A mapping, typed as one `name: value` to a line. An indented line continues the value above it."""

    widget = forms.Textarea(attrs={"rows": 4, "placeholder": "name: value"})

    def prepare_value(self, value: Json) -> str:
        if not isinstance(value, dict):
            return str(value or "")
        return "\n".join(f"{name}: {self.text_for(item)}".replace("\n", "\n  ") for name, item in value.items())

    def to_python(self, value: str | None) -> dict[str, Json]:
        texts: dict[str, str] = {}
        name = ""
        for number, line in enumerate(lines_of(value), start=1):
            if not line.strip():
                continue
            if name and line[0].isspace():
                texts[name] += "\n" + line.removeprefix("  ")
            elif not (pair := _PAIR.fullmatch(line.strip())):
                raise forms.ValidationError(f"Write line {number} as name: value, with a space after the colon.")
            elif (name := pair[1].strip()) in texts:
                raise forms.ValidationError(f"{name} is given twice. Keep one.")
            else:
                texts[name] = pair[2]
        return {name: self.item_for(text.strip()) for name, text in texts.items()}

    def text_for(self, item: Json) -> str:
        return str(item)

    def item_for(self, text: str) -> Json:
        return text


class AliasesField(PairsField):
    def text_for(self, item: Json) -> str:
        return ", ".join(map(str, item)) if isinstance(item, list) else str(item)

    def item_for(self, text: str) -> Json:
        return [part.strip() for part in re.split(r"[,\n]", text) if part.strip()]


def lines_of(text: str | None) -> list[str]:
    return re.split(r"\r\n|\r|\n", text or "")


def keep_untouched_text(form: forms.BaseForm) -> None:
    """A browser rewrites line ends and a field trims spaces. Neither may change a value that nobody edited."""
    for name, value in form.cleaned_data.items():
        field, initial = form.fields[name], form.initial.get(name)
        if not isinstance(field.widget, forms.Textarea):
            continue
        shown, typed = str(field.prepare_value(initial)), form[name].data or ""
        if initial is not None and lines_of(shown.strip()) == lines_of(typed.strip()):
            form.cleaned_data[name] = initial
        elif isinstance(value, str):
            form.cleaned_data[name] = "\n".join(lines_of(value))


def json_field_options(column: JsonText) -> dict[str, Any]:
    return {"form_class": LinesField if column.default is list else PairsField, "show_hidden_initial": False}
