"""Connections to servers. Nothing here decides, or touches the database."""
