"""Makes a route of a plain function from a Machine to a document: its parameters, its schema and its thread."""

import asyncio
import functools
import inspect
import operator
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints, is_typeddict

import typing_extensions
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import Field
from starlette.requests import ClientDisconnect

from pmuscan.fileio.jsontext import json_text
from pmuscan.server import bounds
from pmuscan.server.bounds import RequestError
from pmuscan.server.fleet import LOCAL
from pmuscan.server.scans import LOCK
from pmuscan.views import Note

T = TypeVar("T")
Question = TypeVar("Question", bound=Callable[..., Any])
Name = Annotated[str, Path(description="A name from /v1/machines.", examples=[LOCAL])]

_BYTES = "application/octet-stream"
_LAST_ROW = (1 << 31) - 1
_Offset = Annotated[int, Query(ge=0, le=_LAST_ROW, description="The rows to pass over.")]
_Limit = Annotated[int, Query(ge=0, le=_LAST_ROW, description="The most rows to give.")]
_SCAN_HEADERS = {
    "Pmuscan-Revision": {"description": "Of the scan that answered.", "schema": {"type": "string"}},
    "Pmuscan-Status": {"description": "The machine's status.", "schema": {"type": "string", "enum": ["ok", "stale"]}},
}
_TOTAL_HEADER = {"X-Total-Count": {"description": "The rows before paging.", "schema": {"type": "integer"}}}
_FILE = {"content": {_BYTES: {"schema": {"type": "string", "format": "binary"}}}}
_THREAD = ThreadPoolExecutor(1, "pmuscan-work")
_LOOK_SECONDS = 0.1


def schema_of(kind: Any) -> Any:
    """A type of pmuscan.views as one that pydantic can describe in the OpenAPI document."""
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind) or hasattr(kind, "_fields"):
        return _object(kind)
    if origin is Annotated and isinstance(parts[1], Note):
        keywords = {key: text for note in parts[1:] for key, text in note._asdict().items() if text}
        return Annotated[schema_of(parts[0]), Field(json_schema_extra=keywords)]
    if origin is Annotated:
        return _object(*parts[1:]) if hasattr(parts[1], "_fields") else parts[1]
    if origin in (Union, UnionType):
        return functools.reduce(operator.or_, map(schema_of, parts))
    return kind if origin in (None, Literal) else origin[tuple(map(schema_of, parts))]


def present_keys(name: str, record: type, /, **changes: Any) -> Any:
    """The type of a NamedTuple's document in which None has no key. A change to None takes a field out."""
    fields = {}
    for key, hint in (get_type_hints(record) | changes).items():
        if NoneType in get_args(hint):
            fields[key] = typing_extensions.NotRequired[schema_of(get_args(hint)[0])]
        elif hint is not None:
            fields[key] = schema_of(hint)
    return typing_extensions.TypedDict(name, fields)  # type: ignore[operator]


@functools.cache
def _object(kind: Any, *changes: tuple[str, Any]) -> Any:
    """Before Python 3.12, pydantic takes only the TypedDict of typing_extensions, which the commands do without."""
    optional = getattr(kind, "__optional_keys__", ())
    hints = get_type_hints(kind, include_extras=True) | dict(changes)
    fields = {key: schema_of(hint) for key, hint in hints.items()}
    fields |= {key: typing_extensions.NotRequired[fields[key]] for key in optional}
    made = typing_extensions.TypedDict(kind.__name__.removesuffix("Document"), fields)  # type: ignore[misc]
    made.__doc__ = kind.__doc__ if is_typeddict(kind) else None
    return made


def json_response(document: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json_text(document), status, headers, "application/json")


class BoundedRequest(Request):
    async def stream(self) -> AsyncGenerator[bytes, None]:
        size = 0
        async for piece in super().stream():
            if (size := size + len(piece)) > bounds.BODY_BYTES:
                # The connection stays open: closing it under a client that still writes would lose this answer.
                raise RequestError("too_large", f"the body is larger than the limit of {bounds.BODY_BYTES} bytes")
            yield piece


class StrictRoute(APIRoute):
    """Refuses a misspelt or doubled parameter, which FastAPI would pass over, and a body past its bounds."""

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
                    raise RequestError("bad_request", f"no parameter '{name[:80]}'; this route takes {takes}")
                if name in seen and not is_list[name]:
                    raise RequestError("bad_request", f"the parameter {name} is given twice")
                seen.add(name)
            try:
                if request.method == "POST":
                    request = BoundedRequest(request.scope, request.receive)
                    await asyncio.wait_for(request.body(), bounds.CLIENT_SECONDS)
                return await handle(request)
            except (asyncio.TimeoutError, ClientDisconnect):
                cause = f"the body took more than {bounds.CLIENT_SECONDS:g} s"
                raise RequestError("timeout", cause, {"Connection": "close"}) from None
            except asyncio.CancelledError:  # uvicorn's, when the time to shut down is over; it would answer 500
                raise RequestError("stopping", "the service is stopping") from None

        return check_and_handle


async def run_job(request: Request, job: Callable[[], T], *, is_brief: bool = False) -> T:
    """Jobs run on one thread, in the order they came, so that the event loop stays free.

    A job whose client leaves while it waits is dropped, as the page abandons a search at each keystroke.
    """
    if is_brief and LOCK.acquire(blocking=False):  # the trip to the thread would cost more than the job
        try:
            return job()
        finally:
            LOCK.release()

    def run() -> T:
        with LOCK:
            return job()

    work = asyncio.wrap_future(_THREAD.submit(run))
    try:
        while not work.done():
            await asyncio.wait([work], timeout=_LOOK_SECONDS)
            if not work.done() and await request.is_disconnected():
                raise RequestError("timeout", "the client has left")
        return work.result()
    finally:
        work.cancel()


def question(
    router: APIRouter, path: str, method: str = "GET", paged: bool = False, is_brief: Callable[..., bool] | None = None
) -> Callable[[Question], Question]:
    """The function's other parameters become the route's, and its return type the schema of the body.

    `is_brief` tells from those parameters that the answer takes almost no time.
    """

    def add(answer: Question) -> Question:
        signature = inspect.signature(answer)
        is_file = signature.return_annotation is bytes

        async def route(
            request: Request, machine: Name, offset: _Offset = 0, limit: _Limit = _LAST_ROW, **given: Any
        ) -> Response:
            scan, status = request.app.state.fleet.scan_of(machine)
            headers = {"Pmuscan-Revision": scan.revision, "Pmuscan-Status": status}

            def respond() -> Response:
                body = answer(scan.machine, **given)
                if paged:
                    headers["X-Total-Count"], body = str(len(body)), body[offset : offset + limit]
                return Response(body, 200, headers, _BYTES) if is_file else json_response(body, 200, headers)

            return await run_job(request, respond, is_brief=is_brief is not None and is_brief(**given))

        request, name, *paging, _ = inspect.signature(route, eval_str=True).parameters.values()
        _, *own = signature.parameters.values()
        route.__signature__ = inspect.Signature([request, name, *own, *(paging if paged else ())])  # type: ignore[attr-defined]
        described = {"headers": _SCAN_HEADERS | (_TOTAL_HEADER if paged else {})}
        router.add_api_route(
            "/machines/{machine}" + path,
            route,
            methods=[method],
            name=answer.__name__,
            description=answer.__doc__,
            response_model=None if is_file else schema_of(signature.return_annotation),
            responses={200: described | _FILE if is_file else described},
            response_class=Response if is_file else JSONResponse,
        )
        return answer

    return add
