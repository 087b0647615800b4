"""The official MCP conformance suite, run against the gateway. See docs/benchmarks.md."""
