"""`govsite stdio`, which relays a stdio client to the gateway."""
