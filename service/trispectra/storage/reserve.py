"""Room that is set aside on the disk, because even an erasure must write before it frees any."""

import os
from contextlib import suppress
from pathlib import Path

_BYTES = 16 << 20


def release(reserve: Path) -> None:
    with suppress(FileNotFoundError):
        os.truncate(reserve, 0)


def refill(reserve: Path) -> None:
    """With as much as there is room for."""
    with suppress(OSError), reserve.open("ab", buffering=0) as file:
        while (lacking := _BYTES - file.tell()) > 0:
            if hasattr(os, "posix_fallocate"):
                step = min(lacking, 1 << 20)
                os.posix_fallocate(file.fileno(), file.tell(), step)
                file.seek(step, os.SEEK_CUR)
            else:
                file.write(os.urandom(min(lacking, 1 << 20)))  # Zeros might be compressed away.
