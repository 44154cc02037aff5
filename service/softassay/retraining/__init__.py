"""Training from the database, as a job in a process of its own."""
