"""A simulated penicillin plant: the process, its lab, and an OPC UA server that plays recorded batches."""
