import pytest
from starlette.datastructures import Headers

from gateway.mcp.headers import IndexedHeaders

RAW = [(b"host", b"first"), (b"accept", b""), (b"host", b"second"), (b"x-name", b"\xe9")]


@pytest.mark.parametrize("name", ["host", "HOST", "accept", "x-name", "absent"])
def test_indexed_headers_answer_as_starlettes_do(name):
    def answers(headers):
        return headers.get(name, "none"), name in headers and headers[name], headers.getlist(name), headers.items()

    assert answers(IndexedHeaders(RAW)) == answers(Headers(raw=RAW))
