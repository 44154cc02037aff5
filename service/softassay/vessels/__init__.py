"""The plant as it is now: vessels, their sources and tags, and the stream of changes."""
