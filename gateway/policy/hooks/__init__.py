"""A client's own tools, which the client runs itself once its hook has asked."""
