"""What calls leave in the database. All of it changes only while the log is locked."""
