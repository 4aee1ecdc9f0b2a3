"""What can go wrong in training and evaluation."""

from trispectra_models.errors import TrispectraError


class RecipeError(TrispectraError):
    """A recipe cannot be read, or asks for a network that cannot be built."""


class DatasetError(TrispectraError):
    """A folder is in no known layout, or holds too little to work with."""


class TrainingError(TrispectraError):
    """A run cannot start or go on."""


class ExportError(TrispectraError):
    """The ONNX graphs do not do what the trained network does."""


class ModelImportError(TrispectraError):
    """An ONNX file is not a re-identification model that a bundle can be made of."""
