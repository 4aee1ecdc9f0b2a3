"""What all keyed routes share: a role check before the body is read, and common parameters."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any, get_type_hints
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BeforeValidator

from trispectra.access.callers import Caller
from trispectra.api.forms import TIME
from trispectra.api.multipart import read_small_body
from trispectra.domain import limits
from trispectra.domain.errors import ForbiddenError
from trispectra.domain.fields import Name
from trispectra.domain.filters import Filter
from trispectra.domain.paging import Paging
from trispectra.domain.spelling import suggest
from trispectra.operations.service import Service
from trispectra.schemas import Role
from trispectra_models.errors import InputError


class Call(Request):
    """A request that has passed the gate."""

    @property
    def service(self) -> Service:
        service: Service = self.app.state.service
        return service

    @property
    def caller(self) -> Caller:
        caller: Caller = self.scope["caller"]
        return caller

    def needs_memory(self, size: int) -> None:
        """Sheds the request unless its key's share has room for this many bytes more."""
        self.scope["lease"].take(size)

    async def body(self) -> bytes:
        """FastAPI reads JSON bodies through this, and they are all small."""
        if not hasattr(self, "_body"):
            self._body = await read_small_body(self)
        return self._body


class _KeyedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        roles = set((self.openapi_extra or {})["x-roles"])  # A route without roles fails to load.
        known = _query_names(self.dependant)
        if get_type_hints(self.endpoint) == {"call": Call, "return": Response}:
            handler = self.endpoint  # It leaves FastAPI nothing to read or to write.

        async def checked(request: Request) -> Response:
            call = Call(request.scope, request.receive)
            if not roles & call.caller.roles:
                raise ForbiddenError(
                    f"Authorization: this needs the role {' or '.join(sorted(roles))}"
                )
            for name in call.query_params if call.scope["query_string"] else ():
                if name not in known:
                    cause = f"there is no such query parameter; {suggest(name[:50], known)}"
                    raise InputError(name[:50], cause, code="unknown_parameter")
            return await handler(call)

        return checked


def _query_names(dependant: Dependant) -> set[str]:
    own = {each.alias for each in dependant.query_params}
    return own.union(*map(_query_names, dependant.dependencies))


def keyed_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=_KeyedRoute)


def needs(*roles: Role, errors: Sequence[int] = ()) -> dict[str, Any]:
    """The `openapi_extra` of a route that `roles`, and always admin, may call.

    `errors` are the statuses that it can give beyond those of every keyed route.
    """
    statuses = {401, 422, 503, 507, *errors}
    if not {"enrol", "search"} <= set(roles):
        statuses.add(403)
    return {"x-roles": [*roles, "admin"], "security": [{"key": []}], "x-errors": sorted(statuses)}


def _decoded(segment: str) -> str:
    return unquote(segment, errors="surrogateescape")


async def _paging(
    call: Call,
    limit: Annotated[int, Query(ge=1, le=limits.PAGE)] = 100,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> Paging:
    call.needs_memory(limit * limits.ITEM_BYTES)
    return Paging(limit, cursor)


async def _span(
    call: Call,
    since: Annotated[str | None, Query(description=TIME)] = None,
    until: Annotated[str | None, Query(description=TIME)] = None,
) -> Filter:
    return Filter.parse((), since, until, call.service.settings.time_zone)


async def _filter(
    span: Annotated[Filter, Depends(_span)],
    camera: Annotated[list[Name] | None, Query(max_length=limits.PARTS)] = None,
) -> Filter:
    return span._replace(cameras=tuple(camera or ()))


NameInPath = Annotated[Name, BeforeValidator(_decoded), Path(description="Percent-encoded.")]
IdInPath = Annotated[int, Path(alias="id", ge=0, lt=2**63)]
Paged = Annotated[Paging, Depends(_paging)]
Span = Annotated[Filter, Depends(_span)]
Filtered = Annotated[Filter, Depends(_filter)]
