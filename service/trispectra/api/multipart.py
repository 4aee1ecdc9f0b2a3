"""Reading a form as it arrives, within the limits, and without writing crops to temporary files."""

import asyncio
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from trispectra.domain import limits
from trispectra_models.errors import InputError
from trispectra_models.modalities import MODALITIES

BODY_ERRORS = 400, 408, 413
"""The statuses that reading any body can give."""
FORM_ERRORS = *BODY_ERRORS, 415

_GLANCE_SECONDS = 0.5
_NAME_SHOWN = 50


@dataclass
class Part:
    name: str = "body"
    is_file: bool = False
    """Whether a file was chosen. A form sends a part with no file name for a blank file field."""
    data: bytearray = field(default_factory=bytearray)

    def check_size(self) -> None:
        # An image in a part of the wrong name deserves to be told so, which comes later.
        most = limits.CROP_BYTES if self.name in MODALITIES or self.is_file else limits.TEXT_BYTES
        if len(self.data) > most:
            raise _too_large(self.name, f"the part is too large: the limit is {most:,} bytes")


class _Collector:
    """The parser's callbacks."""

    def __init__(self, *, batch: bool) -> None:
        self._batch, self._most = batch, limits.BATCH_PARTS if batch else limits.PARTS
        self.parts: list[Part] = []
        self.ended = False
        self._header, self._value = b"", b""

    @property
    def current(self) -> str:
        return self.parts[-1].name if self.parts else "body"

    def on_part_begin(self) -> None:
        if len(self.parts) == self._most:
            raise too_many_parts(self.current, self._most)
        self.parts.append(Part())

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            options = parse_options_header(self._value)[1]
            self.parts[-1].name = options.get(b"name", b"").decode(errors="replace")[:_NAME_SHOWN]
            self.parts[-1].is_file = bool(options.get(b"filename"))
        self._header = self._value = b""

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        part = self.parts[-1]
        part.data += data[start:end]
        if not self._batch:  # There, it fails only its own item.
            part.check_size()

    def on_end(self) -> None:
        self.ended = True


_CALLBACKS = [name for name in vars(_Collector) if name.startswith("on_")]


async def read_parts(request: Request, *, batch: bool = False) -> list[Part]:
    kind, options = parse_options_header(request.headers.get("content-type", ""))
    if kind.lower() == b"multipart/form-data":
        return await _read_multipart(
            request, options.get(b"boundary", b""), _Collector(batch=batch)
        )
    if kind.lower() not in (b"", b"application/x-www-form-urlencoded"):
        cause = "send multipart/form-data, with crops in parts named rgb, ni and ti"
        raise InputError("Content-Type", cause, code="unsupported_media_type")
    pairs = parse_qsl((await read_small_body(request)).decode("latin-1"), encoding="latin-1")
    return [Part(name[:_NAME_SHOWN], data=bytearray(value, "latin-1")) for name, value in pairs]


async def read_small_body(request: Request) -> bytes:
    body = b""
    refusal = _too_large("body", f"the limit is {limits.TEXT_BYTES:,} bytes for this request")
    if _declared(request) > limits.TEXT_BYTES:
        raise refusal
    try:
        async with asyncio.timeout(limits.UPLOAD_SECONDS):
            async for chunk in Request.stream(request):
                body += chunk
                if len(body) > limits.TEXT_BYTES:
                    raise refusal
    except TimeoutError:
        raise _too_slow("body") from None
    return body


async def _read_multipart(request: Request, boundary: bytes, collector: _Collector) -> list[Part]:
    received = 0
    callbacks = {name: getattr(collector, name) for name in _CALLBACKS}
    over = f"the request is too large: the limit is {limits.BODY_BYTES:,} bytes"
    # A body that is declared too large gets a glance, so that the refusal can name the part.
    doomed = _declared(request) > limits.BODY_BYTES
    try:
        parser = MultipartParser(boundary, callbacks)  # type: ignore[arg-type]
        async with asyncio.timeout(_GLANCE_SECONDS if doomed else limits.UPLOAD_SECONDS):
            async for chunk in request.stream():
                parser.write(chunk)
                received += len(chunk)
                if received > (limits.BODY_BYTES // 32 if doomed else limits.BODY_BYTES):
                    raise _too_large(collector.current, over)
    except TimeoutError:
        raise (
            _too_large(collector.current, over) if doomed else _too_slow(collector.current)
        ) from None
    except FormParserError:
        cause = "the multipart form is malformed, or its boundary is not the one declared"
        raise InputError(collector.current, cause, code="malformed_body") from None
    if received and not collector.ended:
        raise InputError(collector.current, "the form is cut short here", code="malformed_body")
    return collector.parts


def too_many_parts(name: str, most: int) -> InputError:
    return _too_large(name, f"the form has more than {most} parts")


def _declared(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def _too_large(name: str, cause: str) -> InputError:
    return InputError(name, cause, code="too_large")


def _too_slow(name: str) -> InputError:
    cause = f"the upload took more than {limits.UPLOAD_SECONDS} seconds"
    return InputError(name, cause, code="upload_timeout")
