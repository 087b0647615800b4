"""Eval cases: their format, their files and their assertions."""
