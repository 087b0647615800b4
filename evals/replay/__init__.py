"""Deciding the recorded calls again under a draft."""
