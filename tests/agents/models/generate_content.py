"""The Gemini API, streamed."""

from tests.agents.models.scripted import DONE

PATH = ":streamGenerateContent"
USAGE = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}


def results(request):
    parts = [part for content in request["contents"] for part in content["parts"]]
    responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    return ["\n".join(map(str, response.values())) for response in responses]


def reply(request, call, call_id):
    part = {"functionCall": {"id": call_id, "name": call.tool, "args": call.arguments}} if call else {"text": DONE}
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": USAGE}]
