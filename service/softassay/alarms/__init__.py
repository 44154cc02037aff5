"""Alarms, after ISA-18.2: each asks for an action, and is acknowledged or shelved for a time."""
