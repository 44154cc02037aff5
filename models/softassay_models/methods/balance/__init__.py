"""The mass balance of `auto`: each analyte's amount, from its start, the feed, and yields on cumulative signals."""
