"""The database: its tables, and how to reach it. Each feature keeps its own queries."""
