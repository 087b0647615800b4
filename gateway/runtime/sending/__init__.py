"""From an allowed call to its server, and from the answer to the log."""
