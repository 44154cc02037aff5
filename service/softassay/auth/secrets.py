"""The random secrets behind tokens, cookies and one-time links."""

import hashlib
import secrets


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """Return the hash under which a secret is stored. It has 256 random bits, so a fast hash protects it well."""
    return hashlib.sha256(secret.encode()).hexdigest()
