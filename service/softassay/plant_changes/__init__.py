"""Changes to plant.toml over stored data: what they would do, and renaming and removing what is stored."""
