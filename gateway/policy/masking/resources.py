"""Masks resources, prompts and completions as the content of a tool's result, which refuses what cannot be masked."""

from gateway.policy.masking.mask import MASKED_URI, Mask, Unmaskable
from gateway.policy.values import JsonObject

_IDENTITIES = {"resources": "uri", "resourceTemplates": "uriTemplate", "prompts": "name"}
_DESCRIBING = ("name", "title", "description", "mimeType", "size", "annotations", "_meta")


class ResourcesMask(Mask):
    def result(self, result: JsonObject) -> JsonObject:
        if "listed" in result:
            # The answer to a search, which the gateway wrote itself.
            return result
        for key in result.keys() & _IDENTITIES:
            return {key: self._items(result[key], _IDENTITIES[key])}
        if "contents" in result:
            parts = [{"type": "resource", "resource": each} for each in result["contents"]]
            return {"contents": [part["resource"] for part in super().result({"content": parts})["content"]]}
        if "messages" in result:
            rest = {key: value for key, value in result.items() if key != "messages"}
            masked = super().result(rest | {"content": [message["content"] for message in result["messages"]]})
            pairs = zip(result["messages"], masked["content"], strict=True)
            messages = [{"role": message["role"], "content": part} for message, part in pairs]
            return {key: masked[key] for key in rest} | {"messages": messages}
        if "completion" in result:
            # A value is suggested because it starts as the agent's guess does, so a masked one must leave no trace.
            return {"completion": {"values": list(filter(self._is_clear, result["completion"]["values"]))}}
        return super().result(result)

    def _items(self, items: list[JsonObject], identity: str) -> list[JsonObject]:
        """Each item and each prompt's argument is masked as a link. One that could no longer be named is left out."""
        groups = [[item, *(item.get("arguments") or ())] if identity == "name" else [item] for item in items]
        links = [{"type": "resource_link", "uri": each[identity], **_words(each)} for group in groups for each in group]
        masked = iter(super().result({"content": links})["content"])
        kept = []
        for group in groups:
            item, *arguments = [_restored(each, identity, next(masked)) for each in group]
            if item:
                kept.append(item | {"arguments": list(filter(None, arguments))} if arguments else item)
        return kept

    def _is_clear(self, value: str) -> bool:
        result = {"content": [{"type": "text", "text": value}]}
        try:
            return super().result(result) == result
        except Unmaskable:
            return False


def _words(item: JsonObject) -> JsonObject:
    return {key: item[key] for key in _DESCRIBING if key in item}


def _restored(item: JsonObject, identity: str, link: JsonObject) -> JsonObject | None:
    required = {"required": True} if item.get("required") is True else {}
    return None if link["uri"] == MASKED_URI else {identity: link["uri"], **_words(link), **required}
