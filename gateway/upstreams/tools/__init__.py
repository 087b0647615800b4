"""The tools that a server lists."""
