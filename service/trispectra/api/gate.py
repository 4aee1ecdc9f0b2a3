"""What happens to every request before its body is read: its id, its key, and load shedding."""

import asyncio
import logging
import random
import time
from dataclasses import replace
from http import HTTPMethod

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trispectra.access.callers import Caller
from trispectra.api.admission import Lease, Pool
from trispectra.api.problems import as_problem
from trispectra.domain import limits
from trispectra.domain.errors import UnauthorizedError
from trispectra.domain.fields import Name
from trispectra.operations.service import Service
from trispectra_models.errors import InputError, TrispectraError

logger = logging.getLogger(__name__)

STATIC = "/static"
_PROBES = {"/healthz", "/readyz"}
_PUBLIC = _PROBES | {"/", "/docs", "/openapi.json"}
_NAME: TypeAdapter[str] = TypeAdapter(Name)

ON_DISCONNECT = "on_disconnect"
"""A key of the scope, for what the connection is to call if its client goes."""
_MEMORY_BYTES, _OWN_PLACES = 768 << 20, 16
_BODY_COPIES = 3
"""As it arrived, as it was parsed, and sealed."""
_BUFFERED_BYTES = 1 << 16


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._in_flight = 0
        self._places = Pool(service.settings.max_requests, "requests in progress")
        self._own_places = Pool(_OWN_PLACES, "requests in progress")
        self._memory = Pool(_MEMORY_BYTES, "memory")
        self._own_memory = Pool(_MEMORY_BYTES // 32, "memory")
        service.metrics.in_flight.set_function(lambda: self._in_flight)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Routing on the undecoded path keeps %2F inside a name apart from a slash between parts.
        scope["path"] = scope["raw_path"].decode(errors="replace")
        started, request_id, status = time.perf_counter(), f"{random.getrandbits(128):032x}", 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"cache-control", b"no-store"),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._admit(scope, receive, send_marked)
        except ClientDisconnect:
            status = status or 499
        except Exception as error:
            if not isinstance(error, TrispectraError):
                logger.exception(
                    "The request failed.", extra={"fields": {"request_id": request_id}}
                )
            if not status:
                await as_problem(error)(scope, receive, send_marked)
        self._record(scope, request_id, status, time.perf_counter() - started)
        return None

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in _PUBLIC or scope["path"].startswith(f"{STATIC}/"):
            return await self._app(scope, receive, send)
        headers, path = Headers(scope=scope), scope["path"]
        self._in_flight += 1
        try:
            # Metrics matter most when the service is full or its database is away.
            if path != "/metrics":
                await self._service.catch_up()  # Another replica may have revoked the key.
            scope["caller"] = caller = self._caller(headers)
            # Watching the service and revoking a key have room that no other work can take.
            apart = path == "/metrics" or (path.startswith("/keys") and "admin" in caller.roles)
            places = self._own_places if apart else self._places
            # Erasures may wait for a backup, and must not use up their key's share meanwhile.
            holder = caller.key_id, scope["method"] == "DELETE"
            places.check(holder, 1)
            places.add(holder, 1)
            scope["lease"] = lease = Lease(self._own_memory if apart else self._memory, holder)
            try:
                declared = min(int(headers.get("content-length", 0)), limits.BODY_BYTES)
                await self._run(scope, _metered(receive, lease, declared), _drained(send, lease))
            finally:
                lease.resize(0)
                places.add(holder, -1)
        finally:
            self._in_flight -= 1
        return None

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Work that is still queued is dropped with its client, unless it must end in a scrub."""
        if scope["method"] not in ("GET", "POST") or scope["path"].endswith("/merge"):
            return await self._app(scope, receive, send)
        try:
            async with asyncio.timeout(None) as wanted:
                scope[ON_DISCONNECT] = lambda: wanted.reschedule(0)
                return await self._app(scope, receive, send)
        except TimeoutError:
            if wanted.expired():
                raise ClientDisconnect from None
            raise
        finally:
            del scope[ON_DISCONNECT]

    def _caller(self, headers: Headers) -> Caller:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorizedError("Authorization: send a key, as `Authorization: Bearer KEY`")
        if (caller := self._service.keys.caller(secret.strip())) is None:
            raise UnauthorizedError("Authorization: the key is unknown or has been revoked")
        return replace(caller, operator=_text(headers, "X-Operator"), case=_text(headers, "X-Case"))

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        # The route's pattern, never the path, which may hold a person's name.
        route = getattr(scope.get("route"), "path_format", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._service.metrics.request.labels(method, route, status).observe(seconds)
        fields = {
            "request_id": request_id,
            "method": method,
            "route": route,
            "status": status,
            "ms": round(seconds * 1000, 1),
            "key_id": scope["caller"].key_id if "caller" in scope else None,
        }
        level = logging.DEBUG if route in _PROBES and status == 200 else logging.INFO
        logger.log(level, "request", extra={"fields": fields})


def _metered(receive: Receive, lease: Lease, declared: int) -> Receive:
    """A body of a declared length is paid for before it is read, and any other as it arrives."""
    received = paid = 0

    def pay(size: int) -> None:
        nonlocal paid
        if size > paid:
            lease.take(_BODY_COPIES * (size - paid))
            paid = size

    async def metered() -> Message:
        nonlocal received
        pay(declared)
        message = await receive()
        received += len(message.get("body", b""))
        pay(received)
        return message

    return metered


def _drained(send: Send, lease: Lease) -> Send:
    """A large reply keeps its request's place and memory until the client has read it."""

    async def drained(message: Message) -> None:
        size = len(message.get("body", b""))
        if size > _BUFFERED_BYTES and not message.get("more_body"):
            lease.resize(max(lease.held, 2 * size))
            await send({**message, "more_body": True})
            message = {"type": "http.response.body"}  # This one waits for the buffer to empty.
        await send(message)

    return drained


def _text(headers: Headers, name: str) -> str | None:
    if not (value := headers.get(name)):
        return None
    try:
        return _NAME.validate_python(value.encode("latin-1"))
    except ValidationError:
        raise InputError(name, "must be UTF-8 text of 1 to 200 characters") from None
