"""The admin, one module or folder for each area. Importing an area registers its pages."""

from gateway.admin import agents, guards, keys, lists, people, records, scopes
from gateway.admin.plain_pages import register_plain_pages
from gateway.admin.servers import pages as server_pages
from gateway.admin.tools import pages as tool_pages

__all__ = ["agents", "guards", "keys", "lists", "people", "records", "scopes", "server_pages", "tool_pages"]

register_plain_pages()
