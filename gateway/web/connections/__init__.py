"""The pages on which a person connects their own accounts."""
