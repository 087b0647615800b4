"""Each recipe in docs/agents.md, run as it stands on the page."""

import json
import re
from contextlib import contextmanager

import pytest

from tests.agents.approver import NAME, Approver
from tests.agents.models import chat_completions, responses
from tests.agents.models.scripted import API_KEY, DONE, Call, scripted
from tests.agents.pinned import PINS
from tests.agents.store import QUIET_PUT, RECEIPT
from tests.rig.installs import installed
from tests.rig.programs import CHECKOUT

PAGE = (CHECKOUT / "docs/agents.md").read_text(encoding="utf-8")
RECIPES = {title.lower(): code for title, code in re.findall(r"^## (\S+)\n\n```python\n(.*?)```", PAGE, re.M | re.S)}
APIS = {"pydantic-ai": responses, "openai-agents": responses, "langchain": chat_completions}

pytestmark = [
    pytest.mark.agents,
    pytest.mark.timeout(600),
    # CI runs the one with the shortest time-out and the fewest turns.
    pytest.mark.parametrize(
        "framework", ["pydantic-ai", pytest.param("openai-agents", marks=pytest.mark.slow), "langchain"]
    ),
]


@contextmanager
def running(framework, site, sandbox, writes, tools=None):
    site.user(NAME, "approvers")
    site.apply(servers={"store": site.recorder(tools=tools)}, agents={"writer": {"hold": "4m"}})
    command = [installed(PINS / framework) / "bin/python", sandbox.write("recipe.py", RECIPES[framework]), "go"]
    with scripted(APIS[framework], [Call("put", write) for write in writes]) as model:
        env = {"GOVSITE_KEY": site.key("writer"), "OPENAI_API_KEY": API_KEY, "OPENAI_BASE_URL": f"{model.url}/v1"}
        with sandbox.start(command, env=env, ports={8000: site.spawn().url, model.server_port: model.url}) as program:
            yield model, Approver(site, program)
            assert DONE in program.finish()


def test_eight_approved_writes_take_one_turn_each(framework, site, sandbox):
    writes = [{"key": f"key-{number}", "value": f"value-{number}"} for number in range(8)]
    with running(framework, site, sandbox, writes) as (model, approver):
        for seconds in (0, 12, 0, 0, 0, 0, 12, 0):
            approver.approve(after=seconds)

    assert site.received() == [{"tool": "put", "arguments": write} for write in writes]
    assert len(model.turns) == len(writes) + 1
    assert [json.loads(result) for result in model.results] == writes


def test_the_model_is_sent_a_rejections_note_and_an_approvers_edit(framework, site, sandbox):
    writes = [{"key": "price", "value": "nine"}, {"key": "colour", "value": "red"}]
    edit = {"key": "colour", "value": "ultramarine"}
    with running(framework, site, sandbox, writes, [QUIET_PUT]) as (model, approver):
        approver.reject(note="Prices are frozen")
        approver.approve(edit=edit, note="Red is sold out")

    assert site.received() == [{"tool": "put", "arguments": edit}]
    rejected, edited = model.results
    assert "Prices are frozen" in rejected
    assert [text for text in (RECEIPT, "ultramarine", "Red is sold out") if text not in edited] == []
