"""Routes for models, sensors and their estimates."""
