"""Notifications on their way."""
