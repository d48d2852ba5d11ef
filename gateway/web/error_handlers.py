"""Error responses. Beside the English `detail`, they carry what a client needs to translate the message."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from roadice.errors import RoadiceError
from roadice.gateway.web.responses import create_json_response


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(RoadiceError)
    async def handle_service_error(_: Request, error: RoadiceError) -> Response:
        translation = {"code": error.code, "values": error.values} if error.code else {}
        return create_json_response({"detail": str(error), **translation}, error.http_status)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, error: RequestValidationError) -> Response:
        """Respond as FastAPI does, but omit the input and non-numeric context, which may not be encodable as JSON."""
        errors = [
            {key: item[key] for key in ("loc", "msg", "type")}
            | {"ctx": {name: limit for name, limit in item.get("ctx", {}).items() if isinstance(limit, int | float)}}
            for item in error.errors()
        ]
        return create_json_response({"detail": errors}, 422)
