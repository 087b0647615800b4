"""`govsite hook`, which a coding client runs before and after each use of one of its own tools.

It starts twice for every such use, so it imports only the standard library, and little of that.
"""
