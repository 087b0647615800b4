"""A server that is reached over HTTP.

A request goes down through these, in the task of its caller:

    dispatcher  gives it an id, and turns its reply into a result or an error
    endpoint    posts it once, within the session
    origin      adds credentials and cookies, and follows a redirect that stays at the same server
    sockets     moves the bytes, and testifies to whether any were written

What comes back goes up through `bodies` or `events`, each within a limit, and `replies`, which resumes a stream.
A server's other messages go to the `inbox`. `bearer` holds the OAuth token.

`sse` takes the place of `dispatcher` and `endpoint` for a server that speaks only the older HTTP+SSE.
"""
