"""Masks resources, prompts and completions as the content of a tool's result, which refuses what cannot be masked."""

from gateway.policy.masking import Mask, Unmaskable
from gateway.policy.values import JsonObject


class ShelfMask(Mask):
    def result(self, result: JsonObject) -> JsonObject:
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

    def _is_clear(self, value: str) -> bool:
        result = {"content": [{"type": "text", "text": value}]}
        try:
            return super().result(result) == result
        except Unmaskable:
            return False
