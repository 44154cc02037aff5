"""The requests and answers of the Open Inference Protocol (KServe v2), with Triton's binary tensors as input."""

import json
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from pydantic import BaseModel, Field, StrictFloat, ValidationError

from softassay.api.errors import describe_validation_errors
from softassay.api.fields import MAX_ROWS, Label
from softassay.common.errors import UserError
from softassay.inference.conditions import NO_CONDITIONS, RequestConditions, bound_conditions
from softassay.inference.spectra import AXIS, SPECTRA, request_spectra
from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import QUALITY_NAMES, Estimates
from softassay_models.data.spectra import Spectra
from softassay_models.sensor_model import SensorModel

TYPES = {"FP64": "<f8", "FP32": "<f4", "INT64": "<i8", "INT32": "<i4"}
PARTS = {"": "value", ".lower": "lower", ".upper": "upper", ".quality": "quality", ".reason": "reason"}
TEXT_PARTS = "quality", "reason"
# Clients of Triton and MLServer add these request parameters by themselves.
CLIENT_PARAMETERS = {"binary_data_output", "content_type", "headers", "priority", "timeout"}


class Parameters(BaseModel):
    binary_data_size: Annotated[int, Field(ge=0)] | None = None


class Tensor(BaseModel):
    name: Label
    shape: Annotated[list[Annotated[int, Field(ge=1, le=MAX_ROWS)]], Field(min_length=1, max_length=2)]
    datatype: Literal["FP64", "FP32", "INT64", "INT32"]
    parameters: Parameters | None = None
    data: list[StrictFloat | None] | list[list[StrictFloat | None]] = Field(
        default_factory=list, union_mode="left_to_right"
    )


class RequestedOutput(BaseModel):
    name: Label


class Inference(BaseModel):
    """One batch's whole history: a tensor for `time_h` and for each input, or one tensor with those as its columns."""

    id: str | None = None
    parameters: dict[str, Any] | None = Field(
        default=None,
        description="The batch's conditions, each a number or a word under its own name.",
        examples=[{"strain": "K12", "initial_glucose": 10}],
    )
    inputs: Annotated[list[Tensor], Field(min_length=1, max_length=1001)]
    outputs: list[RequestedOutput] | None = None


def _outputs(model: SensorModel) -> dict[str, tuple[int, str]]:
    """Map each output's name to its analyte's index and the part of the estimate that it holds."""
    return {
        name + end: (index, part) for index, name in enumerate(model.card.analyte_names) for end, part in PARTS.items()
    }


def _described(name: str, part: str, rows: int) -> dict[str, Any]:
    return {"name": name, "datatype": "BYTES" if part in TEXT_PARTS else "FP64", "shape": [rows]}


def model_signature(model: SensorModel) -> dict[str, Any]:
    """Describe the model's inputs and outputs, as its metadata gives them."""
    inputs = [_described(column, "value", -1) for column in model.columns]
    if model.calibration:
        inputs += [_described(SPECTRA, "value", -1) | {"shape": [-1, -1]}, _described(AXIS, "value", -1)]
    return {
        "inputs": inputs,
        "outputs": [_described(output, part, -1) for output, (_, part) in _outputs(model).items()],
    }


def _tensors(request: Inference, binary: memoryview) -> dict[str, Floats]:
    """Return each tensor by name, shaped (rows, columns)."""
    tensors = {}
    for tensor in request.inputs:
        try:
            if (size := tensor.parameters.binary_data_size if tensor.parameters else None) is None:
                nested = tensor.data and isinstance(tensor.data[0], list)
                values = np.array(tensor.data, float) if nested else np.fromiter(tensor.data, float)
            else:
                values, binary = np.frombuffer(binary[:size], TYPES[tensor.datatype]).astype(float), binary[size:]
            tensors[tensor.name] = values.reshape(tensor.shape[0], math.prod(tensor.shape[1:]))
        except ValueError:
            raise UserError(f"the data of {tensor.name} does not fill its shape {tensor.shape}") from None
    return tensors


def _table(model: SensorModel, tensors: dict[str, Floats]) -> Floats:
    names, shapes = model.columns, {tensor.shape for tensor in tensors.values()}
    if len(tensors) == 1 and min(shapes)[1] == len(names):
        (table,) = tensors.values()
    elif tensors.keys() == set(names) and len(shapes) == 1 and min(shapes)[1] == 1:
        table = np.hstack([tensors[name] for name in names])
    else:
        raise UserError(f"give {', '.join(names)}: as tensors of one length, or as the columns of one tensor")
    return table


def _spectra(spectra: Floats | None, axis: Floats | None, ages: Floats) -> Spectra | None:
    """A row without a spectrum has no number in the tensor `spectra` (rows, channels)."""
    if spectra is None:
        return None
    if len(spectra) != len(ages):
        raise UserError(
            f"{SPECTRA} needs a row for each time_h; fill a row with null or NaN where there is no spectrum"
        )
    rows = [None if np.isnan(row).all() else row for row in spectra]
    return request_spectra(None if axis is None else axis.ravel().tolist(), ages, rows)


def _conditions(model: SensorModel, parameters: dict[str, Any]) -> RequestConditions:
    """Return the conditions among a request's parameters. The protocol allows no object as a parameter's value."""
    if "conditions" in parameters:
        raise UserError('give each condition as a parameter of its own, as in "parameters": {"initial_glucose": 10}')
    given = {name: value for name, value in parameters.items() if name not in CLIENT_PARAMETERS}
    return bound_conditions(model.card, given) if given else NO_CONDITIONS


def _data(estimates: Estimates, analyte: int, part: str) -> list[Any]:
    column: list[Any] = getattr(estimates, part)[:, analyte].tolist()
    if part == "quality":
        return [QUALITY_NAMES[each] for each in column]
    if part == "reason" or np.isfinite(getattr(estimates, part)[:, analyte]).all():
        return column
    # JSON has no number for NaN, and the protocol allows a string in a tensor but not null. So NaN is sent as "NaN",
    # as in the JSON form of Protocol Buffers.
    return [each if math.isfinite(each) else json.dumps(each) for each in column]


@dataclass
class TensorExchange:
    """One request to the infer route."""

    name: str
    version: int
    body: bytes
    json_length: int
    """Binary tensors may follow the JSON in the body."""
    conditions: RequestConditions = NO_CONDITIONS
    spectra: Spectra | None = None
    state: str | None = None
    model_identity: str = ""
    """The protocol has no state, so these two stay as they are."""

    def read(self, model: SensorModel) -> Floats:
        try:
            asked = Inference.model_validate_json(self.body[: self.json_length])
        except ValidationError as error:
            raise UserError(describe_validation_errors(error.errors(include_input=False))) from None
        known = _outputs(model)
        if unknown := [each.name for each in asked.outputs or () if each.name not in known]:
            raise UserError(f"there is no output {unknown[0]!r} (outputs: {', '.join(known)})")
        if asked.parameters:
            self.conditions = _conditions(model, asked.parameters)
        self._id, self._wanted = asked.id, {each.name: known[each.name] for each in asked.outputs or ()} or known
        tensors = _tensors(asked, memoryview(self.body)[self.json_length :])
        if not model.calibration:
            return _table(model, tensors)
        spectra, axis = tensors.pop(SPECTRA, None), tensors.pop(AXIS, None)
        table = _table(model, tensors)
        self.spectra = _spectra(spectra, axis, table[:, 0])
        return table

    def write(self, model: SensorModel, table: Floats, estimates: Estimates, state: str | None = None) -> bytes:
        outputs = [
            _described(name, part, len(table)) | {"data": _data(estimates, analyte, part)}
            for name, (analyte, part) in self._wanted.items()
        ]
        reply: dict[str, Any] = {"model_name": self.name, "model_version": str(self.version), "outputs": outputs}
        if self.conditions.unused:
            reply["parameters"] = {"unused_parameters": ", ".join(self.conditions.unused)}
        return msgspec.json.encode(reply if self._id is None else reply | {"id": self._id})
