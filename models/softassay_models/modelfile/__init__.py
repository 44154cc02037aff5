"""The stored forms of a model and of its card. Loading either runs no code from it.

Importing this package is cheap: the mathematics, and SciPy with it, is imported when a model is first read or written.
"""

from typing import TYPE_CHECKING

from softassay_models.errors import ModelFileError
from softassay_models.modelfile import container
from softassay_models.modelfile.card_schema import card_from_stored, card_to_stored

if TYPE_CHECKING:
    from softassay_models.sensor_model import SensorModel

__all__ = ["card_from_stored", "card_to_stored", "dumps", "loads"]


def dumps(model: "SensorModel") -> bytes:
    """Return the content of a model file, in the current format."""
    from softassay_models.modelfile.model_schema import model_to_stored

    return container.pack(*model_to_stored(model))


def loads(content: bytes) -> "SensorModel":
    """Read a model file of the current or an earlier format. Raises ModelFileError if it is damaged or newer."""
    from softassay_models.modelfile.model_schema import model_from_stored

    try:
        model = model_from_stored(*container.unpack(content))
        model.self_test()
    except ModelFileError:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        raise ModelFileError("the model file is damaged: its parts do not fit together; train it again") from error
    return model
