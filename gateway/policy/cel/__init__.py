"""The expression language of rules, preconditions and budgets."""
