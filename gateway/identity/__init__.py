"""Who is calling, and who people are: keys, tokens, consents and accounts."""
