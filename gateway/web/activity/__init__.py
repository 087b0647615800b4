"""Answers from the log: what happened on a day, what is used, and how people answer."""
