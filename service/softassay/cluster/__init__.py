"""Services that share a PostgreSQL database: who does which duty, and how each sees the work of the others."""
