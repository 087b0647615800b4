"""The policy file and its lock file."""
