"""Where a run executes: its device, its precision and its place among `torchrun`'s processes."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from trispectra_training.errors import TrainingError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: torch.dtype
    rank: int = 0
    processes: int = 1

    @property
    def leads(self) -> bool:
        """Only the leading process writes files and shows progress."""
        return self.rank == 0

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """The others enter once the leader has left, and find the files that it wrote."""
        if not self.leads:
            distributed.barrier()
        yield
        if self.leads and self.processes > 1:
            distributed.barrier()

    def autocast(self) -> torch.autocast:
        mixed = self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision if mixed else None, enabled=mixed)


@contextmanager
def claim_hardware(device: str) -> Iterator[Hardware]:
    if device == "cuda" and not torch.cuda.is_available():
        raise TrainingError("--device cuda: PyTorch finds no CUDA device")
    if device != "cpu" and torch.cuda.is_available():
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(chosen)
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        precision = torch.bfloat16 if native else torch.float16
    else:
        chosen = torch.device("cpu")
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        precision = torch.bfloat16 if native else torch.float32
        _keep_freed_memory()
    if not distributed.is_torchelastic_launched():
        yield Hardware(chosen, precision)
        return
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield Hardware(chosen, precision, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def full_precision(like: Tensor) -> torch.autocast:
    """Pooling, heads and losses are cheap, and their norms and distances need all of fp32."""
    return torch.autocast(like.device.type, enabled=False)


def _keep_freed_memory() -> None:
    """Stop glibc from unmapping every step's activations, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
