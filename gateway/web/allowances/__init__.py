"""Allowances: the offers on a request's page, and the pages of those that were given."""
