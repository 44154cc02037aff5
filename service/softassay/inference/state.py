"""The `state` of a prediction: what is remembered of a batch, as a text that the client keeps.

It is Base64 of a digest of the model, a digest of the conditions, little-endian doubles, and a checksum of all those.
It holds no secret, so every instance can read it. The checksum finds accidents; it does not prove who wrote it.
"""

from base64 import b64decode, b64encode
from hashlib import blake2b
from zlib import crc32

import msgspec
import numpy as np

from softassay.common.errors import UserError
from softassay_models.data.arrays import Floats
from softassay_models.data.conditions import Conditions

DIGEST_BYTES, CHECKSUM_BYTES = 8, 4
DAMAGED = "is damaged"


def refused_state(cause: str) -> UserError:
    return UserError(f'the state {cause}; to start again, send the batch\'s whole history with "state": ""')


def _digest(content: object) -> bytes:
    return blake2b(msgspec.json.encode(content, order="sorted"), digest_size=DIGEST_BYTES).digest()


def _checksum(content: bytes) -> bytes:
    return crc32(content).to_bytes(CHECKSUM_BYTES)


class StateCodec:
    """Writes and reads the states of one model under one set of conditions."""

    def __init__(self, model_identity: str, conditions: Conditions) -> None:
        self._model, self._conditions = _digest(model_identity), _digest(conditions)

    def encode(self, numbers: Floats) -> str:
        content = self._model + self._conditions + numbers.astype("<f8", copy=False).tobytes()
        return b64encode(content + _checksum(content)).decode()

    def decode(self, state: str) -> Floats:
        """Return the numbers in a state. Raises UserError if it is damaged or foreign."""
        try:
            decoded = b64decode(state, validate=True)
            content, checksum = decoded[:-CHECKSUM_BYTES], decoded[-CHECKSUM_BYTES:]
            numbers = np.frombuffer(content, "<f8", offset=2 * DIGEST_BYTES)
        except ValueError:
            raise refused_state(DAMAGED) from None
        if checksum != _checksum(content):
            raise refused_state(DAMAGED)
        if not content.startswith(self._model):
            raise refused_state("belongs to another model or version (?version= keeps a batch with one version)")
        if not content.startswith(self._conditions, DIGEST_BYTES):
            raise refused_state("was made with other conditions (every request of a batch must give the same ones)")
        return numbers.astype(float)
