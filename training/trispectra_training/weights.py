"""Reading tensors from files without running anything that the files hold."""

import pickle
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import nn

from trispectra_training.errors import TrainingError


def read_tensors(path: Path) -> Any:
    """Read safetensors, or a PyTorch file that holds only tensors and plain values."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise TrainingError(f"cannot read {path}: {error.strerror}") from None
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, LookupError):
        raise TrainingError(
            f"{path} is damaged, or holds code as well as tensors, which is never loaded"
        ) from None


def load_into(module: nn.Module, path: Path, what: str, *, skip: str | tuple[()] = ()) -> None:
    """Fill every layer whose name does not start with `skip`. The file may hold more."""
    content = read_tensors(path)
    state = content.get("state_dict", content) if isinstance(content, dict) else {}
    given = {name.removeprefix("module."): tensor for name, tensor in state.items()}
    unfit = [
        name
        for name, tensor in module.state_dict().items()
        if tensor.ndim
        and not name.startswith(skip)
        and getattr(given.get(name), "shape", None) != tensor.shape
    ]
    if unfit:
        raise TrainingError(
            f"{path} does not fit {what}: {len(unfit)} tensors are missing or of another shape, "
            f"such as {unfit[0]}"
        )
    module.load_state_dict(given, strict=False)
