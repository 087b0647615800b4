"""The checks that `decide` makes, a module for each kind."""
