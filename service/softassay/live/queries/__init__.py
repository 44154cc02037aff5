"""The engine's own reads and writes."""
