"""Who is calling: users, their sign-ins, API tokens and roles."""
