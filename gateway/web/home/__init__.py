"""A person's own page: what is in their name."""
