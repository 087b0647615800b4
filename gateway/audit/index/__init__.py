"""What is worked out from the log so that it can be searched. No decision rests on it, and no backup holds it."""
