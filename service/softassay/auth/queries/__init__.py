"""Users, sign-ins, one-time links and API tokens in the store. Of each secret, only the hash is stored."""
