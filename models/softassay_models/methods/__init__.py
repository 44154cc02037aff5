"""The methods by name, and how each is fitted."""
