"""The routes under /v1. A function's name is its operationId, and its docstring its description."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from pmuscan import Machine, perfdata, testing
from pmuscan.errors import did_you_mean, near_names
from pmuscan.fileio.jsontext import json_text
from pmuscan.resolve.selectors import near_pmus
from pmuscan.server import bounds, summaries
from pmuscan.server.budget import Budget, few_words
from pmuscan.server.errors import JSON, RequestError, quoted
from pmuscan.server.fleet import LOCAL, Fleet
from pmuscan.server.schemas import schema_of
from pmuscan.server.served import Scan, State
from pmuscan.server.strict import StrictRoute
from pmuscan.server.worker import run_job
from pmuscan.version import __version__
from pmuscan.views.changes import ChangeDocument, diff_document
from pmuscan.views.decodings import Decoded, Undecoded, decode_document
from pmuscan.views.encodings import Encoded, Refused, encode_document
from pmuscan.views.events import EventRow, each_list_row
from pmuscan.views.explanations import ExplanationDocument, explain_document
from pmuscan.views.metadata import Metadata
from pmuscan.views.metrics import MetricDocument, metric_document
from pmuscan.views.pmus import PmuInFullDocument, PmusDocument, pmus_document, show_document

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
Spec = Annotated[str, Field(max_length=bounds.SPEC_CHARS)]
Specs = Annotated[
    list[Spec],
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

_ENCODED, _DECODED = schema_of(list[Encoded | Refused]), schema_of(list[Decoded | Undecoded])

router = APIRouter(
    prefix="/v1",
    route_class=StrictRoute,
    responses={"4XX": _ERROR},
    generate_unique_id_function=lambda route: route.name,
)


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"specs": ["cycles:u", "r20d1"]}]})

    specs: Annotated[list[Spec], Field(max_length=bounds.SPECS)]


# Routes are tried in order, so the busiest come first.
@router.get(_MACHINE + "/encode", response_model=_ENCODED, responses=_SCANNED)
async def encode(request: Request, machine: Name, spec: Specs) -> Response:
    """As `pmuscan encode --json`. A refused spec is an item with `error`, and the status is still 200."""
    return await _ask(request, machine, lambda found: _json(Budget(found).documents(spec, encode_document)))


@router.post(_MACHINE + "/encode", response_model=_ENCODED, responses=_SCANNED)
async def encode_batch(request: Request, machine: Name, batch: Batch) -> Response:
    """The same, for more specs than a URL holds."""
    return await encode(request, machine, batch.specs)


@router.get(_MACHINE + "/decode", response_model=_DECODED, responses=_SCANNED)
async def decode(request: Request, machine: Name, spec: Specs) -> Response:
    """As `pmuscan decode --json`."""
    return await _ask(request, machine, lambda found: _json(Budget(found).documents(spec, decode_document)))


@router.post(_MACHINE + "/decode", response_model=_DECODED, responses=_SCANNED)
async def decode_batch(request: Request, machine: Name, batch: Batch) -> Response:
    """The same, for more specs than a URL holds."""
    return await decode(request, machine, batch.specs)


@router.get("/health", response_model=schema_of(summaries.Health))
async def health(request: Request) -> Response:
    """Always 200 while the service runs. It is degraded while a root, a folder or a table cannot be read."""
    fleet = _fleet(request)
    problems = [summaries.Problem(machine=name, error=error) for name, error in fleet.problems()]
    return _json(
        summaries.Health(
            status="degraded" if problems else "ok",
            version=__version__,
            machines=len(fleet.machines),
            problems=problems,
        )
    )


@router.get("/machines", response_model=schema_of(list[summaries.MachineSummary]))
async def machines(request: Request) -> Response:
    """Every served machine."""
    return _json([_summary(name, served.state) for name, served in _fleet(request).machines.items()])


@router.get(_MACHINE, response_model=schema_of(summaries.MachineSummary))
async def machine(request: Request, machine: Name) -> Response:
    """One row of /v1/machines."""
    return _json(_summary(machine, _state(request, machine)))


@router.get(_MACHINE + "/cpus", response_model=schema_of(list[summaries.Cpu]), responses=_SCANNED)
async def cpus(request: Request, machine: Name) -> Response:
    """The CPUs that are present, with their packages and threads."""
    return await _ask(request, machine, lambda found: _json(summaries.cpus_document(found)))


@router.get(_MACHINE + "/pmus", response_model=schema_of(PmusDocument), responses=_SCANNED)
async def pmus(request: Request, machine: Name, pmu: PmuGlob = "") -> Response:
    """As `pmuscan pmus --json`."""
    return await _ask(request, machine, lambda found: _json(pmus_document(found, found.find_pmus(pmu or "*"))))


@router.get(_MACHINE + "/pmus/{pmu}", response_model=schema_of(PmuInFullDocument), responses=_SCANNED)
async def pmu(request: Request, machine: Name, pmu: PmuName) -> Response:
    """As `pmuscan show --json`."""

    def answer(found: Machine) -> Response:
        if not (named := found.find_pmus(pmu)):
            raise RequestError(
                "unknown_pmu", f"no PMU matches {quoted(pmu)}{did_you_mean(near_pmus(found.hardware, pmu))}"
            )
        return _json(show_document(found, named[0]))

    return await _ask(request, machine, answer)


@router.get(_MACHINE + "/events", response_model=schema_of(list[EventRow]), responses=_PAGED)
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

    def answer(found: Machine) -> Response:
        infos = found.events(*few_words(q), pmu=pmu or None, deprecated=deprecated)
        return _page(list(each_list_row(infos)), offset, limit)

    return await _ask(request, machine, answer)


@router.get(_MACHINE + "/explain", response_model=schema_of(ExplanationDocument), responses=_SCANNED)
async def explain(request: Request, machine: Name, name: Subject) -> Response:
    """As `pmuscan explain --json`. Where the machine lacks the name, `found` is false and the status still 200."""

    def answer(found: Machine) -> Response:
        Budget(found).weigh(name.strip())
        return _json(explain_document(found.explain(name)))

    return await _ask(request, machine, answer)


@router.get(_MACHINE + "/metrics", response_model=schema_of(list[MetricDocument]), responses=_PAGED)
async def metrics(
    request: Request, machine: Name, q: Patterns, all: bool = False, offset: Offset = 0, limit: Limit = _LAST_ROW
) -> Response:
    """As `pmuscan metrics --json`."""

    def answer(found: Machine) -> Response:
        rows = [metric_document(metric) for metric in found.metrics(*few_words(q), unavailable=all)]
        return _page(rows, offset, limit)

    return await _ask(request, machine, answer)


@router.get(_MACHINE + "/metadata", response_model=schema_of(Metadata), responses=_SCANNED)
async def metadata(request: Request, machine: Name) -> Response:
    """As `pmuscan meta show --json` for the machine's perf.data."""
    return await _ask(request, machine, lambda found: _json(perfdata.machine_document(found)))


@router.get(_MACHINE + "/metadata/perf.data", response_class=Response, responses=_FILE)
async def perf_data(request: Request, machine: Name) -> Response:
    """The bytes that `pmuscan meta write` writes."""
    return await _ask(request, machine, lambda found: Response(perfdata.machine_bytes(found), media_type=_BYTES))


@router.get("/diff", response_model=schema_of(list[ChangeDocument]))
async def diff(request: Request, a: Side, b: Side) -> Response:
    """As `pmuscan diff --json`: what changes from machine a to machine b."""
    before, after = (_scan(name, _state(request, name)) for name in (a, b))
    return await run_job(lambda: _json(diff_document(testing.diff(before.machine, after.machine))))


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


def _summary(name: str, state: State) -> summaries.MachineSummary:
    facts, warnings = (state.scan.facts, state.scan.warnings) if state.scan else (summaries.ScanFacts(), [])
    return {"name": name, "status": state.status, "error": state.error, **facts, "warnings": warnings}


async def _ask(request: Request, name: str, answer: Callable[[Machine], Response]) -> Response:
    state = _state(request, name)
    scan = _scan(name, state)
    response = await run_job(lambda: answer(scan.machine))
    response.headers.update({"Pmuscan-Revision": scan.revision, "Pmuscan-Status": state.status})
    return response


def _page(rows: Sequence[object], offset: int, limit: int) -> Response:
    return Response(json_text(rows[offset : offset + limit]), 200, {"X-Total-Count": str(len(rows))}, JSON)


def _json(document: object) -> Response:
    return Response(json_text(document), media_type=JSON)
