"""The errors that the models raise for bad data and for files that cannot be read."""


class DataError(ValueError):
    """The data cannot give a sound model. The message says why and what would help."""


class ModelFileError(ValueError):
    """The bytes are not a whole model file that this release can read."""


class NewerFormatError(ModelFileError):
    """A stored document was written by a later release."""
