"""The building blocks of a stored schema. A codec turns one kind of value into JSON data, and back.

A schema spells out every stored key, so no name in the code reaches a file. Decoding data of the wrong form raises
ValueError, LookupError or TypeError.
"""

from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

Tensors = dict[str, NDArray[Any]]
"""The arrays that are stored beside a JSON document, by name."""

KIND_KEY = "kind"


class Codec(Protocol):
    """Converts between a value and its stored form."""

    def encode(self, value: Any, tensors: Tensors) -> Any:
        """Return the value as JSON data, and add its arrays to `tensors`."""

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        """Return the value that `encode` was given."""


class Plain:
    """A value of a built-in type, such as `float` or `dict[str, float]`. Pydantic checks the type."""

    def __init__(self, annotation: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(annotation)

    def encode(self, value: Any, tensors: Tensors) -> Any:
        return self._adapter.dump_python(value, mode="json")

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        return self._adapter.validate_python(stored)


class Array:
    """A NumPy array. The document holds the name of its tensor."""

    def encode(self, value: Any, tensors: Tensors) -> Any:
        name = f"array{len(tensors)}"
        tensors[name] = np.ascontiguousarray(value)
        return name

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        return tensors[stored]


@dataclass(frozen=True)
class Nullable:
    """A value that may be None."""

    item: Codec

    def encode(self, value: Any, tensors: Tensors) -> Any:
        return None if value is None else self.item.encode(value, tensors)

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        return None if stored is None else self.item.decode(stored, tensors)


@dataclass(frozen=True)
class TupleOf:
    """A tuple of any length, stored as a list."""

    item: Codec

    def encode(self, value: Any, tensors: Tensors) -> Any:
        return [self.item.encode(each, tensors) for each in value]

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        return tuple(self.item.decode(each, tensors) for each in stored)


@dataclass(frozen=True)
class DictOf:
    """A dictionary whose keys are the user's names, such as those of analytes."""

    item: Codec

    def encode(self, value: Any, tensors: Tensors) -> Any:
        return {name: self.item.encode(each, tensors) for name, each in value.items()}

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        return {name: self.item.decode(each, tensors) for name, each in dict(stored).items()}


class Key:
    """One key of a stored record. Give `attribute` where the dataclass field has another name than the key."""

    def __init__(self, name: str, codec: Codec, attribute: str | None = None) -> None:
        self.name = name
        self.codec = codec
        self.attribute = attribute or name


class Record:
    """A dataclass, stored as a JSON object. `kind` is stored too, and tells the records of a `OneOf` apart."""

    def __init__(self, cls: type[Any], *keys: Key, kind: str | None = None) -> None:
        if unmatched := {field.name for field in fields(cls)} ^ {key.attribute for key in keys}:
            raise TypeError(
                f"{cls.__name__} and its stored schema differ in {sorted(unmatched)}; for a renamed field, set "
                "`attribute` on its key; for a new field, add a key, and a default in the upgrade step"
            )
        self.cls = cls
        self.keys = keys
        self.kind = kind

    def encode(self, value: Any, tensors: Tensors) -> dict[str, Any]:
        stored = {key.name: key.codec.encode(getattr(value, key.attribute), tensors) for key in self.keys}
        if self.kind:
            stored[KIND_KEY] = self.kind
        return stored

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        return self.cls(**{key.attribute: key.codec.decode(stored[key.name], tensors) for key in self.keys})


class OneOf:
    """A value of one of several dataclasses, each with its own `kind`."""

    def __init__(self, *records: Record) -> None:
        self._by_class = {record.cls: record for record in records}
        self._by_kind = {record.kind: record for record in records}

    def encode(self, value: Any, tensors: Tensors) -> Any:
        return self._by_class[type(value)].encode(value, tensors)

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        return self._by_kind[stored[KIND_KEY]].decode(stored, tensors)


ARRAY = Array()
BOOL = Plain(bool)
FLOAT = Plain(float)
INT = Plain(int)
TEXT = Plain(str)
