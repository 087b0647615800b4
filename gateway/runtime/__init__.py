"""The path of a call. Start at `calls.pipeline`."""
