"""The tools that the gateway serves itself."""
