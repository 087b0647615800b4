"""A call's arguments as an approver sees them, beside what the gateway read."""
