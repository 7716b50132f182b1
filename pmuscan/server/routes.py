"""The routes under /v1. A function's name is its operationId, and its docstring its description."""

import re
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from pmuscan import Hit, Machine, perfdata, testing
from pmuscan.errors import PmuscanError
from pmuscan.plan.planner import plan_with_warnings, why_lacking
from pmuscan.plan.record import RecordLine, plan_recording
from pmuscan.plan.selection import select
from pmuscan.resolve.selectors import near_pmus
from pmuscan.server import bounds
from pmuscan.server.bounds import Error, RequestError
from pmuscan.server.fleet import LOCAL, Health, MachineSummary
from pmuscan.server.questions import Name, StrictRoute, json_response, present_keys, question, run_job, schema_of
from pmuscan.views import Document, Hex, Note, Wide, record_document
from pmuscan.views.events import Encoded, EventRow, Refused, each_list_row, encode_document
from pmuscan.views.finding import Decoded, ExplanationDocument, Undecoded, decode_document, explain_document
from pmuscan.views.machines import (
    PmuInFullDocument,
    PmusDocument,
    PresentCpu,
    pmus_document,
    present_cpus_document,
    show_document,
)
from pmuscan.views.metrics import MetricDocument, PlanDocument, SelectionDocument, metric_document, plan_document
from pmuscan.wording import did_you_mean

Side = Annotated[str, Query(description="A name from /v1/machines.", examples=[LOCAL])]
PmuName = Annotated[str, Path(max_length=bounds.PATTERN_CHARS, examples=["software"])]
PmuGlob = Annotated[str, Query(max_length=bounds.PATTERN_CHARS, description="Only these PMUs: a name or a glob.")]
Pattern = Annotated[str, Field(max_length=bounds.PATTERN_CHARS)]
Words = Annotated[list[Pattern], Query(max_length=bounds.PATTERNS, examples=[["cache misses"]])]
Patterns = Annotated[
    list[Pattern],
    Query(default_factory=list, max_length=bounds.PATTERNS, description="Globs for names, or words in any text."),
]
Spec = Annotated[str, Field(max_length=bounds.SPEC_CHARS)]
Specs = Annotated[
    list[Spec],
    Query(min_length=1, max_length=bounds.SPECS, description="In perf's syntax; repeatable.", examples=[["cycles:u"]]),
]
Items = Annotated[list[Spec], Query(default_factory=list, max_length=bounds.SPECS, description="As -e or -M.")]
Level = Annotated[int | None, Query(ge=1, le=99, description="As --topdown.")]
Counters = Annotated[int | None, Query(ge=1, le=64, description="As --counters: the general counters of a core.")]
Had = Annotated[str, Query(max_length=bounds.PATTERN_CHARS, description="Only those with this event, metric or group.")]
Subject = Annotated[
    str, Query(max_length=bounds.SPEC_CHARS, description="An event, a metric or a spec.", examples=["cycles"])
]
Goal = Annotated[str, Query(max_length=bounds.SPEC_CHARS, description="As --record.", examples=["cycles"])]
_Bound = Annotated[Wide, Note("-1 where no SPE PMU is bound to the CPU.")]
_SPE_CPU = present_keys("SpeCpu", perfdata.SpeCpu, midr=Hex, name=str | None, pmu_type=_Bound, event_filter=Hex | None)
_SPE = present_keys("Spe", perfdata.SpeInfo, cpus=list[_SPE_CPU])  # type: ignore[valid-type]
_METADATA = present_keys("Metadata", perfdata.Header, path=None, arm_spe=_SPE | None)


router = APIRouter(
    prefix="/v1",
    route_class=StrictRoute,
    responses={"4XX": {"description": "No answer, and why.", "model": schema_of(Error)}},
    generate_unique_id_function=lambda route: route.name,
)


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"specs": ["cycles:u", "r20d1"]}]})

    specs: Annotated[list[Spec], Field(max_length=bounds.SPECS)]


def _is_one_name(spec: list[str]) -> bool:
    return len(spec) == 1 and re.fullmatch(r"[\w.:-]{1,128}", spec[0]) is not None


# Routes are tried in order, so the busiest come first.
@question(router, "/encode", is_brief=_is_one_name)
def encode(machine: Machine, spec: Specs) -> list[Encoded | Refused]:
    """As `pmuscan encode --json`. A refused spec is an item with `error`, and the status is still 200."""
    return bounds.each_answer(machine, spec, encode_document)


@question(router, "/encode", "POST")
def encode_batch(machine: Machine, batch: Batch) -> list[Encoded | Refused]:
    """The same, for more specs than a URL holds."""
    return encode(machine, batch.specs)


@question(router, "/decode")
def decode(machine: Machine, spec: Specs) -> list[Decoded | Undecoded]:
    """As `pmuscan decode --json`."""
    return bounds.each_answer(machine, spec, decode_document)


@question(router, "/decode", "POST")
def decode_batch(machine: Machine, batch: Batch) -> list[Decoded | Undecoded]:
    """The same, for more specs than a URL holds."""
    return decode(machine, batch.specs)


@question(router, "/cpus")
def cpus(machine: Machine) -> list[PresentCpu]:
    """The CPUs that are present, with their packages and threads."""
    return present_cpus_document(machine)


@question(router, "/pmus")
def pmus(machine: Machine, pmu: PmuGlob = "") -> PmusDocument:
    """As `pmuscan pmus --json`."""
    return pmus_document(machine, machine.find_pmus(pmu) if pmu else machine.pmus.values())


@question(router, "/pmus/{pmu}")
def pmu(machine: Machine, pmu: PmuName) -> PmuInFullDocument:
    """As `pmuscan show --json`."""
    if found := machine.find_pmus(pmu):
        return show_document(machine, found[0])
    raise RequestError("unknown_pmu", f"no PMU matches '{pmu}'{did_you_mean(near_pmus(machine.hardware, pmu))}")


@question(router, "/events", paged=True)
def events(machine: Machine, q: Patterns, pmu: PmuGlob = "", deprecated: bool = False) -> list[EventRow]:
    """As `pmuscan list --json`."""
    return list(each_list_row(machine.events(*bounds.few_words(q), pmu=pmu or None, deprecated=deprecated)))


@question(router, "/explain")
def explain(machine: Machine, name: Subject) -> ExplanationDocument:
    """As `pmuscan explain --json`. Where the machine lacks the name, `found` is false and the status still 200."""
    bounds.check_members(name)
    return explain_document(machine.explain(name))


@question(router, "/metrics", paged=True)
def metrics(machine: Machine, q: Patterns, all: bool = False) -> list[MetricDocument]:
    """As `pmuscan metrics --json`."""
    return [metric_document(metric) for metric in machine.metrics(*bounds.few_words(q), unavailable=all)]


@question(router, "/search", paged=True)
def search(machine: Machine, q: Words) -> list[Annotated[Document, Hit]]:
    """As `pmuscan search --limit 0 --json`: events and metrics by meaning, best first."""
    return list(map(record_document, machine.search(*bounds.few_words(q))))


@question(router, "/plan")
def plan(
    machine: Machine, event: Items, metric: Items, topdown: Level = None, counters: Counters = None
) -> PlanDocument:
    """As `pmuscan plan --json`. A selection that the command refuses gets the status 422."""
    if not (event or metric or topdown):
        raise RequestError("bad_request", "choose with event, metric or topdown")
    bounds.check_members(*event)
    chosen = select(machine.metric_index, event, metric, topdown)
    bounds.check_plan(chosen)
    return plan_document(plan_with_warnings(machine.encoder, chosen, counters))


@question(router, "/selection")
def selection(machine: Machine, event: Items, metric: Items) -> SelectionDocument:
    """The events and metrics that this machine cannot count, each with its reason, and the plan of the others."""
    bounds.check_members(*event)
    index = machine.metric_index
    events = {spec: why for spec in bounds.in_time(event) if (why := why_lacking(index, specs=[spec]))}
    metrics = {name: why for name in bounds.in_time(metric) if (why := why_lacking(index, metrics=[name]))}
    answer = SelectionDocument(lacking_events=events, lacking_metrics=metrics, plan=None, error=None)
    others = [spec for spec in event if spec not in events], [name for name in metric if name not in metrics]
    try:
        answer["plan"] = plan(machine, *others) if any(others) else None
    except (RequestError, PmuscanError) as error:
        answer["error"] = str(error)
    return answer


@question(router, "/record")
def record(machine: Machine, goal: Goal, event: Items) -> Annotated[Document, RecordLine]:
    """As `pmuscan plan --record GOAL --json`. A goal that the machine cannot record gets the status 422."""
    bounds.check_members(goal, *event)
    return record_document(plan_recording(machine.metric_index, goal, event))


@question(router, "/metadata")
def metadata(machine: Machine) -> Annotated[Document, _METADATA]:
    """As `pmuscan meta show --json` for the machine's perf.data."""
    return perfdata.machine_document(machine)


@question(router, "/metadata/perf.data")
def perf_data(machine: Machine) -> bytes:
    """The bytes that `pmuscan meta write` writes."""
    return perfdata.machine_bytes(machine)


@router.get("/health", response_model=schema_of(Health))
async def health(request: Request) -> Response:
    """Always 200 while the service runs. It is degraded while a root, a folder or a table cannot be read."""
    return json_response(request.app.state.fleet.health())


@router.get("/machines", response_model=schema_of(list[MachineSummary]))
async def machines(request: Request, has: Had = "") -> Response:
    """Every served machine."""
    states = {name: served.state for name, served in request.app.state.fleet.machines.items()}
    if has:
        states = await run_job(
            request, lambda: {name: it for name, it in states.items() if it.scan and it.scan.has(has)}
        )
    return json_response([state.summary(name) for name, state in states.items()])


@router.get("/machines/{machine}", response_model=schema_of(MachineSummary))
async def machine(request: Request, machine: Name) -> Response:
    """One row of /v1/machines."""
    return json_response(request.app.state.fleet.state_of(machine).summary(machine))


@router.get("/diff", response_model=schema_of(list[testing.Change]))
async def diff(request: Request, a: Side, b: Side) -> Response:
    """As `pmuscan diff --json`: what changes from machine a to machine b."""
    (x, _), (y, _) = map(request.app.state.fleet.scan_of, (a, b))
    return await run_job(request, lambda: json_response([*map(record_document, testing.diff(x.machine, y.machine))]))
