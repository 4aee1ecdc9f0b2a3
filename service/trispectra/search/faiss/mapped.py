"""Reading scattered rows of a mapped file, which anything may cut at any moment.

A process that touches a page past the file's end, or one that the disk fails to read, is killed by
SIGBUS. The kernel gets an ordinary error there. So the rows are sent through a pair of sockets,
which has the kernel copy hundreds in one call. A `pread` for each would give up the interpreter's
lock as often, and wait for it again.
"""

import socket
import weakref
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from trispectra.search.candidates import Numbers

_BUFFER_BYTES, _ROWS_AT_ONCE = 1 << 20, 512


class MappedReader:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._turn = Lock()
        self._sender, self._receiver = ends = socket.socketpair()
        for end in ends:
            end.setblocking(False)
            weakref.finalize(self, end.close)
        self._sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        # Linux counts its own bookkeeping in the size, and allows half for that.
        self._room = self._sender.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) // 2

    def take(self, mapped: NDArray[np.uint64], rows: Numbers, columns: slice) -> NDArray[np.uint64]:
        """`mapped[rows, columns]`, or an `OSError`."""
        left, right, _ = columns.indices(mapped.shape[1])
        taken = np.empty((len(rows), right - left), mapped.dtype)
        source, size = mapped.data.cast("B"), (right - left) * mapped.itemsize
        offsets = rows * mapped.strides[0] + left * mapped.itemsize
        step = min(self._room // size, _ROWS_AT_ONCE)
        adjacent = len(rows) > step and (np.diff(offsets) == size).all()  # As at start-up.
        for first in range(0, len(rows), step):
            starts = offsets[first : first + step].tolist()
            total = len(starts) * size
            firsts, length = (starts[:1], total) if adjacent else (starts, size)
            pieces = [source[start : start + length] for start in firsts]
            with self._turn:
                sent = self._sender.sendmsg(pieces)
                received = self._receiver.recv_into(taken[first:].data.cast("B"), sent)
            if received != total:
                raise OSError("the read was cut short")
        return taken
