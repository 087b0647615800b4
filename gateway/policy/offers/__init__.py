"""Allowances that are worked out from a call, for its approver to choose from. They grant nothing by themselves."""
