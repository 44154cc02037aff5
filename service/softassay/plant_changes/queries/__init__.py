"""Reading and changing the names of analytes, vessels and tags in the store."""
