"""Shell and SQL text, read with real parsers. Only text is judged: none of this is a sandbox."""
