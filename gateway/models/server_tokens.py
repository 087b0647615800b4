"""The tokens that servers have issued to the gateway."""
