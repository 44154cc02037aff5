"""From frames to features: screening and sliding windows."""
