"""Tools' definitions, and what their JSON Schemas say about arguments."""
