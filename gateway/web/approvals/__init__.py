"""The inbox, and a request's page."""
