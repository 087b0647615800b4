"""The pages that show the policy in force."""
