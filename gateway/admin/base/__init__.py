"""What all admin pages are built from."""
