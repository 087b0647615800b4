"""Finding a server's secrets in its settings, and keeping them out of what it says."""
