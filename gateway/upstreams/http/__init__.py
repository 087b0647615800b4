"""A server that is reached over HTTP."""
