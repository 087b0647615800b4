"""The ways of sending a notification."""
