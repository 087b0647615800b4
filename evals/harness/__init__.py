"""Playing a case through the real gateway, in a sandbox."""
