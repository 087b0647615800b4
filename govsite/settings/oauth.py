"""Settings of OAuth for MCP clients."""
