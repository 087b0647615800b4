"""Finding the faults in a policy before it is in force."""
