"""Taking the busiest requests straight to their routes, past FastAPI's dozen layers of routing."""

from collections.abc import Iterable

from fastapi import APIRouter, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from trispectra.api.routing import KeyedRoute


class Shortcut:
    """For the routes that need nothing of FastAPI. The gate makes problems of their errors."""

    def __init__(self, app: ASGIApp, routers: Iterable[APIRouter]) -> None:
        self._app = app
        self._routes = {
            (method, route.path): (route, route.get_route_handler())
            for router in routers
            for route in router.routes
            if isinstance(route, KeyedRoute) and route.is_plain
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (found := self._routes.get((scope.get("method", ""), scope["path"]))):
            return await self._app(scope, receive, send)
        scope["route"], handler = found
        response = await handler(Request(scope, receive))
        return await response(scope, receive, send)
