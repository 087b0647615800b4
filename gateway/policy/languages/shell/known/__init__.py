"""What is known of particular programs, as data."""
