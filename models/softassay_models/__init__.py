"""The mathematics of softassay: arrays in, arrays out; no database, network or clock."""
