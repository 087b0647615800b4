"""A registered server's address, secrets and OAuth sign-in."""
