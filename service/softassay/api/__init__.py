"""What the routes of all features share: the application, its dependencies, errors, paging and the server."""
