"""No hash covers the rows of requests, actions, runs and allowances, so pages compare them with the log."""
