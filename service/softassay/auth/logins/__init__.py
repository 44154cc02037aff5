"""Sign-ins: a secret in a browser's cookie, of which only the hash is stored."""
