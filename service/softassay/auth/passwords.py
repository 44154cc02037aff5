"""Hashing and checking passwords. Both are slow on purpose, so they run outside any transaction."""

import asyncio
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from softassay.auth.secrets import new_secret
from softassay.common.errors import UserError

MIN_LENGTH = 10

_hasher = PasswordHasher()
# One hash takes 64 MiB. A crowd of them must not hold up the threads that store frames.
_thread = ThreadPoolExecutor(1, "passwords")


def _hash(password: str) -> str:
    return _hasher.hash(unicodedata.normalize("NFKC", password))


@cache
def _decoy_hash() -> str:
    return _hash(new_secret())


def _verify(stored_hash: str | None, password: str) -> bool:
    with suppress(VerificationError):
        return _hasher.verify(stored_hash or _decoy_hash(), unicodedata.normalize("NFKC", password))
    return False


async def hash_password(password: str) -> str:
    if len(password) < MIN_LENGTH:
        raise UserError(f"a password needs at least {MIN_LENGTH} characters; a few words are easy to remember")
    return await asyncio.wrap_future(_thread.submit(_hash, password))


async def verify_password(stored_hash: str | None, password: str) -> bool:
    """Check a password. Without a stored hash it takes just as long, so that timing shows no user's name."""
    return await asyncio.wrap_future(_thread.submit(_verify, stored_hash, password))
