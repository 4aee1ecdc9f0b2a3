"""Reading tensors from files without running anything that the files hold."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy._core.multiarray import scalar
from safetensors import SafetensorError
from torch import Tensor, nn

from trispectra_training.errors import TrainingError

SCALE = ".scale"
"""Beside a bundle's 8-bit tensor, what each of its rows is multiplied by."""

# A torchreid checkpoint keeps its rank-1 as a NumPy scalar, under NumPy 1's name for it or 2's.
_NUMBERS: list[Any] = [
    *(scalar, (scalar, "numpy.core.multiarray.scalar"), np.dtype),
    *(type(np.dtype(code)) for code in "?iqefd"),
]


def read_tensors(path: Path) -> Any:
    """Read safetensors, or a PyTorch file that holds only tensors and plain values."""
    try:
        with torch.serialization.safe_globals(_NUMBERS):
            return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise TrainingError(f"cannot read {path}: {error.strerror}") from None
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, LookupError):
        raise TrainingError(
            f"{path} is damaged, or holds code as well as tensors, which is never loaded"
        ) from None


def read_weights(path: Path) -> dict[str, Tensor]:
    """By layer, from a bundle, a plain state or a training checkpoint."""
    content = read_tensors(path)
    state = content.get("state_dict", content) if isinstance(content, dict) else {}
    return {
        name.removeprefix("module."): each * state[name + SCALE] if name + SCALE in state else each
        for name, each in state.items()
    }


def unfit(module: nn.Module, weights: Mapping[str, Tensor]) -> list[str]:
    """The layers, other than its losses', for which `weights` has nothing of their shape."""
    return [
        name
        for name, tensor in module.state_dict().items()
        if tensor.ndim
        and not name.startswith("objective.")
        and getattr(weights.get(name), "shape", None) != tensor.shape
    ]


def load_into(module: nn.Module, path: Path, what: str, *, prefix: str = "") -> None:
    """Fill every layer from the tensors whose names start with `prefix`. The file may hold more."""
    given = {name.removeprefix(prefix): each for name, each in read_weights(path).items()}
    if names := unfit(module, given):
        raise TrainingError(
            f"{path} does not fit {what}: {len(names)} tensors are missing or of another shape, "
            f"such as {names[0]}"
        )
    module.load_state_dict(given, strict=False)
