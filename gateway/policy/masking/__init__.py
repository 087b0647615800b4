"""Keeping fields and patterns out of results."""
