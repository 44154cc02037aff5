"""The members of the default method. Each is fitted to standardised targets and stored as arrays."""
