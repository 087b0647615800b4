"""MCP clients' config files: reading their servers, and writing the entry that replaces them."""
