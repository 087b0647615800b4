"""The search for calls that tell a mutant from its policy."""
