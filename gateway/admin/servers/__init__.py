"""The admin's pages for servers."""
