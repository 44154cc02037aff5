"""What instances ask of the database about each other."""
