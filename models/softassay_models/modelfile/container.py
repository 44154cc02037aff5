"""The bytes of a model file: a safetensors file that holds arrays, one JSON document and a checksum of them all."""

import hashlib
import json

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from softassay_models.data.versioning import Document
from softassay_models.errors import ModelFileError
from softassay_models.modelfile.codecs import Tensors

DOCUMENT_TENSOR = "softassay"
CHECKSUM_TENSOR = "sha256"


def _checksum(tensors: Tensors) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.digest()


def pack(document: Document, tensors: Tensors) -> bytes:
    """Put a document, and the tensors that it names, into one file."""
    tensors = tensors | {DOCUMENT_TENSOR: np.frombuffer(json.dumps(document).encode(), np.uint8)}
    tensors[CHECKSUM_TENSOR] = np.frombuffer(_checksum(tensors), np.uint8)
    return safetensors.numpy.save(tensors)


def unpack(content: bytes) -> tuple[Document, Tensors]:
    """Return a file's document and tensors, after checking its checksum."""
    try:
        tensors = safetensors.numpy.load(content)
        checksum = tensors.pop(CHECKSUM_TENSOR).tobytes()
        text = tensors[DOCUMENT_TENSOR].tobytes()
    except (SafetensorError, KeyError) as error:
        raise ModelFileError(
            "this is not a softassay model file, or it is cut short; copy or train it again"
        ) from error
    if checksum != _checksum(tensors):
        raise ModelFileError("the model file is damaged: its checksum does not match; copy or train it again")
    return json.loads(text), tensors
