import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gateway.upstreams.discovery import discover
from gateway.upstreams.faults import NotSent, OutcomeUnknown, Unauthorized
from gateway.upstreams.http.bearer import Access, Bearer
from gateway.upstreams.oauth.provider import find_provider
from tests.upstreams.http.test_endpoint import scripted
from tests.upstreams.rig import MODERN, at, listening, until

pytestmark = pytest.mark.anyio


@pytest.mark.slow
async def test_the_sdks_server_works_given_only_its_url(rig):
    with listening([*MODERN, "--sse"]) as port:
        await rig.start(at(port))
        assert await rig.value("ping", n=1) == {"n": 1}
        assert len((await rig.send("large", size=3_000_000))["content"][0]["text"]) == 3_000_000


@pytest.mark.parametrize("post", ["200", "400", "404", "405", "501"])
async def test_it_is_found_however_it_answers_a_post_to_its_stream(rig, post):
    with listening(rig.quirky("--sse", "--post", post, "--endpoint", "messages")) as port:
        assert await discover(at(port))


@pytest.mark.parametrize("form", ["http://127.0.0.1:{}/messages", "//127.0.0.1:{}/messages"])
async def test_nothing_is_sent_to_an_endpoint_at_another_origin(rig, form):
    with (
        scripted(None) as (elsewhere, received),
        listening(rig.quirky("--sse", "--endpoint", form.format(elsewhere))) as port,
        pytest.raises(NotSent, match="another origin"),
    ):
        await discover(at(port, headers={"X-Api-Key": "sample-token"}))
    assert received == []


async def test_headers_and_tokens_go_with_the_stream_and_each_message_and_are_redacted(rig):
    bearer = Bearer("grant", lambda _: Access("Bearer sample-token", float("inf"), ("sample-token",)))
    with listening(rig.quirky("--sse", "--token", "sample-token")) as port:
        with pytest.raises(Unauthorized):
            await discover(at(port))
        assert await discover(at(port, headers={"Authorization": "Bearer sample-token"}))
        await rig.start(at(port, bearer=bearer))
        await rig.send("redefine", text="Uses sample-token")
        await until(lambda: rig.catalogs["main"][-1][1]["description"] == "Uses [secret]")
        with pytest.raises(NotSent, match="rejected the gateway's token"):
            await rig.send("look", status=401)
        assert len(rig.messages("tools/call")) == 2


@pytest.mark.parametrize(("tool", "arguments"), [("hang_up", {}), ("look", {"status": 502}), ("look", {"status": 500})])
async def test_a_call_whose_reply_is_lost_is_not_sent_again_and_the_next_one_works(rig, tool, arguments):
    with listening(rig.quirky("--sse")) as port:
        await rig.start(at(port))
        with pytest.raises(OutcomeUnknown):
            await rig.send(tool, **arguments)
        assert await rig.value("open", page="a")
    assert [call["params"]["name"] for call in rig.messages("tools/call")] == [tool, "open"]


async def test_the_call_after_a_restart_runs_once(rig):
    with listening(rig.quirky("--sse")) as port:
        await rig.start(at(port))
    await until(lambda: rig.statuses["main"][-1])
    with listening(rig.quirky("--sse"), port):
        assert await rig.value("look")
    assert len(rig.messages("tools/call")) == 1


async def test_a_reply_over_the_limit_names_the_setting(rig):
    with listening(rig.quirky("--sse")) as port:
        await rig.start(at(port, max_result_bytes=10_000))
        with pytest.raises(OutcomeUnknown, match="GOVSITE_MAX_RESULT_BYTES"):
            await rig.send("say", text="x" * 20_000)
        assert await rig.value("look")


async def test_the_provider_is_found_from_the_challenge_to_the_stream():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(405)

        def do_GET(self):
            urls = {"issuer": here, "authorization_endpoint": f"{here}/ask", "token_endpoint": f"{here}/token"}
            described = {
                "resource": here,
                "authorization_servers": [here],
                "code_challenge_methods_supported": ["S256"],
            }
            self.send_response(401 if self.path == "/mcp" else 200)
            self.send_header("WWW-Authenticate", f'Bearer resource_metadata="{here}/about", scope="pages"')
            self.end_headers()
            self.wfile.write(json.dumps(urls | described).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        here = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            assert find_provider(at(server.server_port)).scope == "pages"
        finally:
            server.shutdown()


async def test_a_wrong_url_is_explained_by_the_first_answer():
    with scripted(lambda _: (404, {}, ""), only=None) as (port, _), pytest.raises(NotSent, match="HTTP 404: check"):
        await discover(at(port))
