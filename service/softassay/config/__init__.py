"""What users write in TOML: plant.toml and the mappings of files."""
