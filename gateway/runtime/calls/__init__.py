"""An agent's call, from its arrival to its reply."""
