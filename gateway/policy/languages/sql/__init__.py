"""SQL text. sqlglot is slow to import, so `reads`, `tables` and `describing` import what needs it late."""
