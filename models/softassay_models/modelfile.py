"""The model file: safetensors holding arrays, one JSON document and a checksum. Loading it runs no code."""

import hashlib
import json
from functools import cache
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors import SafetensorError

from softassay_models.errors import ModelFileError
from softassay_models.model import Model
from softassay_models.uncertainty.batch_state import BatchState

FORMAT = 1


@cache
def _adapter() -> TypeAdapter[Model]:
    return TypeAdapter(Model)


def _checksum(arrays: dict[str, NDArray[Any]]) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.digest()


def dumps(model: Model) -> bytes:
    arrays: dict[str, NDArray[Any]] = {}
    document = {"format": FORMAT, "model": _adapter().dump_python(model, mode="json", context=arrays)}
    arrays["softassay"] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    arrays["sha256"] = np.frombuffer(_checksum(arrays), np.uint8)
    return safetensors.numpy.save(arrays)


def loads(content: bytes) -> Model:
    try:
        arrays = safetensors.numpy.load(content)
        checksum, text = arrays.pop("sha256").tobytes(), arrays["softassay"].tobytes()
    except (SafetensorError, KeyError) as error:
        raise ModelFileError(
            "this is not a softassay model file, or it is cut short; copy or train it again"
        ) from error
    if checksum != _checksum(arrays):
        raise ModelFileError("the model file is damaged: its checksum does not match; copy or train it again")
    try:
        document = json.loads(text)
        if (version := document["format"]) == FORMAT:
            model = _adapter().validate_python(document["model"], context=arrays)
            _try_out(model)
            return model
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        raise ModelFileError("the model file is damaged: its parts do not fit together; train it again") from error
    raise ModelFileError(f"the model file has format {version} and this release reads {FORMAT}; upgrade softassay")


def _try_out(model: Model) -> None:
    age = np.array([[0.0, 1.0]])
    typical = model.pipeline.screen.curves.at(age)
    value = model.advance([BatchState(model)], age, typical).value
    if typical.shape[2] != len(model.card.inputs) or value.shape[2] != len(model.card.analytes):
        raise ValueError("the card does not describe the arrays")
    if not np.isfinite(value).all():
        raise ValueError("the model gives no number for typical inputs")
