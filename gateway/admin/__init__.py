"""The admin, one module for each area. Importing a module registers its pages."""

from gateway.admin import agents, guards, history, keys, lists, people, scopes, servers, tools

__all__ = ["agents", "guards", "history", "keys", "lists", "people", "scopes", "servers", "tools"]
