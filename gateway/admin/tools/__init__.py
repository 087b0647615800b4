"""The admin's pages for tools."""
