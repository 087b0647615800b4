"""A policy as it is written down, and the kinds of value that it is written in."""
