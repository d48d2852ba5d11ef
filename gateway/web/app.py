"""The JSON API under /api/v1, and the console's files at the root."""

from pathlib import Path
from typing import Any, override

from fastapi import Depends, FastAPI, Request, Response
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from roadice.cluster.tables.access.tokens import Role
from roadice.discovery import find_modules
from roadice.gateway.application import Gateway
from roadice.gateway.auth import SAFE_METHODS
from roadice.gateway.identity import ROLE_EXTENSION, current_identity
from roadice.gateway.notifications.message_text import LOCALE_DIRECTORY
from roadice.gateway.web import routes
from roadice.gateway.web.error_handlers import add_error_handlers
from roadice.gateway.web.openapi import apply_schema_names
from roadice.gateway.web.risk_cache import JsonRiskCache
from roadice.gateway.web.security_middleware import SecurityMiddleware

API_PREFIX = "/api/v1"
STATIC_DIRECTORY = Path(__file__).parent / "static"


class _Application(FastAPI):
    """A FastAPI application whose OpenAPI schemas have fixed public names."""

    @override
    def openapi(self) -> dict[str, Any]:
        return apply_schema_names(super().openapi())


async def _require_route_role(request: Request) -> None:
    """Require an administrator for a route that writes, unless it declares another role as `OFFICER_ROUTE` does."""
    if request.method not in SAFE_METHODS:
        extensions = request.scope["route"].openapi_extra or {}
        current_identity.get().require_role(Role(extensions.get(ROLE_EXTENSION, Role.ADMINISTRATOR)))


def create_console_app(gateway: Gateway) -> FastAPI:
    app = _Application(
        title="roadice",
        version="1",
        summary="Where and when roads will ice. The levels are maintenance guidance, not official warnings.",
        openapi_url=f"{API_PREFIX}/openapi.json",
        docs_url=None,  # Swagger UI and ReDoc load their scripts from the internet
        redoc_url=None,
        dependencies=[Depends(_require_route_role)],
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.gateway, app.state.risk_cache = gateway, JsonRiskCache(gateway.cache)
    for module in find_modules(routes, "router"):
        app.include_router(module.router, prefix=API_PREFIX)

    @app.get("/", name="console", include_in_schema=False)
    async def get_index_page() -> Response:
        return FileResponse(STATIC_DIRECTORY / "index.html")

    add_error_handlers(app)
    app.mount("/static/messages", StaticFiles(directory=LOCALE_DIRECTORY))
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    app.add_middleware(GZipMiddleware, minimum_size=4096, compresslevel=1)
    app.add_middleware(SecurityMiddleware, gateway.settings)
    return app
