"""A route that refuses a misspelt or doubled parameter, which FastAPI would answer as if it were not there."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any, get_origin

from fastapi import Request, Response
from fastapi.routing import APIRoute

from pmuscan.server.errors import RequestError, quoted


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        is_list = {
            field.alias: get_origin(field.field_info.annotation) is list for field in self.dependant.query_params
        }

        async def check_and_handle(request: Request) -> Response:
            seen = set()
            for name, _ in request.query_params.multi_items():
                if name not in is_list:
                    takes = ", ".join(is_list) or "none"
                    raise RequestError("bad_request", f"no parameter {quoted(name)}; this route takes {takes}")
                if name in seen and not is_list[name]:
                    raise RequestError("bad_request", f"the parameter {name} is given twice")
                seen.add(name)
            return await handle(request)

        return check_and_handle
