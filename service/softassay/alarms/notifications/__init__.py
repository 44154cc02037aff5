"""Sending alarms out as messages."""
