"""The routes under /v1. A function's name is its operationId, and its docstring its description."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field

from pmuscan import Machine
from pmuscan.errors import did_you_mean, near_names
from pmuscan.fileio.jsontext import json_text
from pmuscan.server import answers, bounds, schemas
from pmuscan.server.errors import JSON, RequestError, quoted
from pmuscan.server.fleet import LOCAL, Fleet
from pmuscan.server.served import Scan, State
from pmuscan.server.strict import StrictRoute
from pmuscan.server.worker import Job, Worker
from pmuscan.version import __version__
from pmuscan.views import Document

_MACHINE = "/machines/{machine}"
_BYTES = "application/octet-stream"
_LAST_ROW = (1 << 31) - 1

Name = Annotated[str, Path(description="A name from /v1/machines.", examples=[LOCAL])]
Side = Annotated[str, Query(description="A name from /v1/machines.", examples=[LOCAL])]
PmuName = Annotated[str, Path(max_length=bounds.PATTERN_CHARS, examples=["software"])]
PmuGlob = Annotated[str, Query(max_length=bounds.PATTERN_CHARS, description="Only these PMUs: a name or a glob.")]
Patterns = Annotated[
    list[Annotated[str, Field(max_length=bounds.PATTERN_CHARS)]],
    Query(default_factory=list, max_length=bounds.PATTERNS, description="Globs for names, or words in any text."),
]
Specs = Annotated[
    list[schemas.Spec],
    Query(min_length=1, max_length=bounds.SPECS, description="In perf's syntax; repeatable.", examples=[["cycles:u"]]),
]
Subject = Annotated[
    str, Query(max_length=bounds.SPEC_CHARS, description="An event, a metric or a spec.", examples=["cycles"])
]
Offset = Annotated[int, Query(ge=0, le=_LAST_ROW, description="The rows to pass over.")]
Limit = Annotated[int, Query(ge=0, le=_LAST_ROW, description="The most rows to give.")]

_SCAN_HEADERS = {
    "Pmuscan-Revision": {"description": "Of the scan that answered.", "schema": {"type": "string"}},
    "Pmuscan-Status": {"description": "The machine's status.", "schema": {"type": "string", "enum": ["ok", "stale"]}},
}
_TOTAL_HEADER = {"X-Total-Count": {"description": "The rows before paging.", "schema": {"type": "integer"}}}
_SCANNED: dict[int | str, dict[str, Any]] = {200: {"headers": _SCAN_HEADERS}}
_PAGED: dict[int | str, dict[str, Any]] = {200: {"headers": _SCAN_HEADERS | _TOTAL_HEADER}}
_FILE: dict[int | str, dict[str, Any]] = {
    200: {"headers": _SCAN_HEADERS, "content": {_BYTES: {"schema": {"type": "string", "format": "binary"}}}}
}
_ERROR = {"description": "No answer, and why.", "content": {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}}

router = APIRouter(
    prefix="/v1",
    route_class=StrictRoute,
    responses={"4XX": _ERROR},
    generate_unique_id_function=lambda route: route.name,
)


# Routes are tried in order, so the busiest come first.
@router.get(_MACHINE + "/encode", response_model=list[schemas.Encoded | schemas.Refused], responses=_SCANNED)
async def encode(request: Request, machine: Name, spec: Specs) -> Response:
    """As `pmuscan encode --json`. A refused spec is an item with `error`, and the status is still 200."""
    return await _ask(request, machine, lambda found: answers.encode(found, spec), short=answers.looks_short(spec))


@router.post(_MACHINE + "/encode", response_model=list[schemas.Encoded | schemas.Refused], responses=_SCANNED)
async def encode_batch(request: Request, machine: Name, batch: schemas.Batch) -> Response:
    """The same, for more specs than a URL holds."""
    return await _ask(request, machine, lambda found: answers.encode(found, batch.specs))


@router.get(_MACHINE + "/decode", response_model=list[schemas.Decoded], responses=_SCANNED)
async def decode(request: Request, machine: Name, spec: Specs) -> Response:
    """As `pmuscan decode --json`."""
    return await _ask(request, machine, lambda found: answers.decode(found, spec), short=answers.looks_short(spec))


@router.post(_MACHINE + "/decode", response_model=list[schemas.Decoded], responses=_SCANNED)
async def decode_batch(request: Request, machine: Name, batch: schemas.Batch) -> Response:
    """The same, for more specs than a URL holds."""
    return await _ask(request, machine, lambda found: answers.decode(found, batch.specs))


@router.get("/health", response_model=schemas.Health)
async def health(request: Request) -> Response:
    """Always 200 while the service runs. It is degraded while a root, a folder or a table cannot be read."""
    fleet = _fleet(request)
    problems = [{"machine": name, "error": error} for name, error in fleet.problems()]
    status = "degraded" if problems else "ok"
    return _json({"status": status, "version": __version__, "machines": len(fleet.machines), "problems": problems})


@router.get("/machines", response_model=list[schemas.MachineSummary])
async def machines(request: Request) -> Response:
    """Every served machine."""
    return _json([_summary(name, served.state) for name, served in _fleet(request).machines.items()])


@router.get(_MACHINE, response_model=schemas.MachineSummary)
async def machine(request: Request, machine: Name) -> Response:
    """One row of /v1/machines."""
    return _json(_summary(machine, _state(request, machine)))


@router.get(_MACHINE + "/cpus", response_model=list[schemas.Cpu], responses=_SCANNED)
async def cpus(request: Request, machine: Name) -> Response:
    """The CPUs that are present, with their packages and threads."""
    state = _state(request, machine)
    return await _run(request, answers.document(_scan(machine, state).cpus), _scan_headers(machine, state))


@router.get(_MACHINE + "/pmus", response_model=schemas.Pmus, responses=_SCANNED)
async def pmus(request: Request, machine: Name, pmu: PmuGlob = "") -> Response:
    """As `pmuscan pmus --json`."""
    return await _ask(request, machine, lambda found: answers.pmus(found, pmu))


@router.get(_MACHINE + "/pmus/{pmu}", response_model=schemas.PmuInFull, responses=_SCANNED)
async def pmu(request: Request, machine: Name, pmu: PmuName) -> Response:
    """As `pmuscan show --json`."""
    return await _ask(request, machine, lambda found: answers.pmu(found, pmu))


@router.get(_MACHINE + "/events", response_model=list[schemas.EventRow], responses=_PAGED)
async def events(
    request: Request,
    machine: Name,
    q: Patterns,
    pmu: PmuGlob = "",
    deprecated: bool = False,
    offset: Offset = 0,
    limit: Limit = _LAST_ROW,
) -> Response:
    """As `pmuscan list --json`."""
    page = slice(offset, offset + limit)
    return await _ask(request, machine, lambda found: answers.events(found, q, pmu or None, deprecated, page))


@router.get(_MACHINE + "/explain", response_model=schemas.Explanation, responses=_SCANNED)
async def explain(request: Request, machine: Name, name: Subject) -> Response:
    """As `pmuscan explain --json`. Where the machine lacks the name, `found` is false and the status still 200."""
    return await _ask(request, machine, lambda found: answers.explain(found, name))


@router.get(_MACHINE + "/metrics", response_model=list[schemas.Metric], responses=_PAGED)
async def metrics(
    request: Request, machine: Name, q: Patterns, all: bool = False, offset: Offset = 0, limit: Limit = _LAST_ROW
) -> Response:
    """As `pmuscan metrics --json`."""
    return await _ask(request, machine, lambda found: answers.metrics(found, q, all, slice(offset, offset + limit)))


@router.get(_MACHINE + "/metadata", response_model=schemas.Metadata, responses=_SCANNED)
async def metadata(request: Request, machine: Name) -> Response:
    """As `pmuscan meta show --json` for the machine's perf.data."""
    return await _ask(request, machine, answers.metadata)


@router.get(_MACHINE + "/metadata/perf.data", response_class=Response, responses=_FILE)
async def perf_data(request: Request, machine: Name) -> Response:
    """The bytes that `pmuscan meta write` writes."""
    return await _ask(request, machine, answers.perf_data, media_type=_BYTES)


@router.get("/diff", response_model=list[schemas.Change])
async def diff(request: Request, a: Side, b: Side) -> Response:
    """As `pmuscan diff --json`: what changes from machine a to machine b."""
    before, after = (_scan(name, _state(request, name)).machine for name in (a, b))
    return await _run(request, answers.diff(before, after), {})


def _fleet(request: Request) -> Fleet:
    fleet: Fleet = request.app.state.fleet
    return fleet


def _state(request: Request, name: str) -> State:
    known = _fleet(request).machines
    if name not in known:
        raise RequestError("unknown_machine", f"no machine {quoted(name)}{did_you_mean(near_names(name, known))}")
    return known[name].state


def _scan(name: str, state: State) -> Scan:
    if state.scan is None:
        raise RequestError("unusable", f"the machine {name} cannot be served: {state.error}")
    return state.scan


def _summary(name: str, state: State) -> Document:
    scan = state.scan
    facts = {"revision": scan.revision, **scan.facts, "warnings": scan.warnings} if scan else {"warnings": []}
    return {"name": name, "status": state.status, "error": state.error, **facts}


def _scan_headers(name: str, state: State) -> dict[str, str]:
    return {"Pmuscan-Revision": _scan(name, state).revision, "Pmuscan-Status": state.status}


async def _ask(
    request: Request, name: str, job: Callable[[Machine], Job], *, short: bool = False, media_type: str = JSON
) -> Response:
    state = _state(request, name)
    return await _run(request, job(_scan(name, state).machine), _scan_headers(name, state), short, media_type)


async def _run(
    request: Request, job: Job, headers: dict[str, str], short: bool = False, media_type: str = JSON
) -> Response:
    worker: Worker = request.app.state.worker
    body, total = await worker.run(job, short=short)
    return Response(body, 200, headers if total is None else headers | {"X-Total-Count": str(total)}, media_type)


def _json(document: object) -> Response:
    return Response(json_text(document), media_type=JSON)
