"""Telling a connected client that its lists have changed."""
