"""Changes to plant.toml: checking and applying them, and renaming and removing what is stored."""
