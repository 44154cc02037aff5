"""Who is calling, and what they may do: users, their sign-ins, API tokens and roles."""
