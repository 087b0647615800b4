"""The admin, one module for each area. Importing a module registers its pages."""

from gateway.admin import agents, history, keys, people, scopes, servers, tools

__all__ = ["agents", "history", "keys", "people", "scopes", "servers", "tools"]
