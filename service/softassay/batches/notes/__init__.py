"""What people write down about a batch."""
