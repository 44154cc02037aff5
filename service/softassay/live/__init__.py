"""The live engine: readings become frames, frames become estimates."""
