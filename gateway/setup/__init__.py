"""From a client's config file to a first policy."""
