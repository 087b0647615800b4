"""The policy as the database holds it: its rows, its versions, and the one way to change it."""
