"""What a gateway does unasked."""
