"""What is allowed, as pure functions and values: no Django, no I/O and no clock."""
