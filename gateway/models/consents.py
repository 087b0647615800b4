"""What people have let OAuth clients do."""
