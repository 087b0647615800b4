"""Task runs, as their launchers see them."""
