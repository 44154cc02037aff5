"""Growth rates, production and uptake rates, and yields, from a trained model's estimates."""
