"""The ways in which a policy is changed into its mutants."""
