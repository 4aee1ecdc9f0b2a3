"""Closing connections that hold a socket and do nothing with it, which needs no key."""

import asyncio
import sys
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from trispectra.api.gate import ON_DISCONNECT

_PATIENCE_SECONDS = 10
"""A connection is looked at this often, and closed if it has done nothing since the last look."""
_HEAD_BYTES = 1 << 16
_MOST, _OTHER_FILES = 2048, 256


def most_connections() -> int:
    """Raises the limit on open files as far as is needed and allowed."""
    if sys.platform == "win32":
        return _MOST
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * _MOST if hard == resource.RLIM_INFINITY else min(hard, 4 * _MOST)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    return _MOST if soft < 0 else min(_MOST, max(soft - _OTHER_FILES, soft // 2))


class WatchedConnection(HttpToolsProtocol):
    """`idle` is shared, and holds those that wait for a request, the longest waiting first."""

    def __init__(self, idle: dict["WatchedConnection", None], most: int, **given: Any) -> None:
        super().__init__(**given)
        self._idle, self._most = idle, most
        self._head_bytes, self._in_head, self._requests = 0, True, 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._idle[self] = None
        self._timer = self.loop.call_later(_PATIENCE_SECONDS, self._look, (0, 0, True))
        if len(self.connections) > self._most:
            next(iter(self._idle))._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle.pop(self, None)
        self._timer.cancel()
        super().connection_lost(exc)
        if self.cycle and (drop_work := dict[str, Any](self.cycle.scope).get(ON_DISCONNECT)):
            drop_work()

    def data_received(self, data: Any) -> None:
        was_in_head, requests = self._in_head, self._requests
        super().data_received(data)
        if was_in_head and requests == self._requests:
            self._head_bytes += len(data)
            if self._head_bytes > _HEAD_BYTES:
                self._drop()

    def on_headers_complete(self) -> None:
        self._idle.pop(self, None)
        self._head_bytes, self._in_head, self._requests = 0, False, self._requests + 1
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_head = True
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not (self.pipeline or self.transport.is_closing()):
            self._idle[self] = None
        super().on_response_complete()

    def _look(self, before: tuple[int, int, bool]) -> None:
        unread, idle = self.transport.get_write_buffer_size(), self in self._idle
        state = self._requests, unread, idle
        if state == before and (unread or idle):
            self._drop()
        else:
            self._timer = self.loop.call_later(_PATIENCE_SECONDS, self._look, state)

    def _drop(self) -> None:
        self._idle.pop(self, None)
        self.connections.discard(self)
        self.transport.abort()
