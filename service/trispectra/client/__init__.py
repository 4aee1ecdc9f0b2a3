"""The Python client. It loads neither ONNX Runtime nor FAISS."""

from trispectra.client.client import Client, Enrolled
from trispectra.client.crops import Boxed, Crop, Track
from trispectra.client.transport import ServiceError, UnreachableError

__all__ = ["Boxed", "Client", "Crop", "Enrolled", "ServiceError", "Track", "UnreachableError"]
