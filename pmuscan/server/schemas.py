"""The bodies' types, for the OpenAPI document. The bodies come from pmuscan.views, and a test holds the two alike."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import NotRequired, TypedDict  # before Python 3.12, pydantic takes only these

from pmuscan.server import bounds
from pmuscan.server.errors import Code

Hex = Annotated[str, Field(pattern="^0x[0-9a-f]+$", description="A 64-bit word.")]
CpuList = Annotated[str, Field(description="As the kernel writes it: 0-3,8.")]
Wide = Annotated[int, Field(json_schema_extra={"format": "int64"})]
Spec = Annotated[str, Field(max_length=bounds.SPEC_CHARS)]


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"specs": ["cycles:u", "r20d1"]}]})

    specs: Annotated[list[Spec], Field(max_length=bounds.SPECS)]


class Error(TypedDict):
    error: Annotated[str, Field(description="The cause, for people.")]
    code: Code


class Problem(TypedDict):
    machine: str | None
    error: str


class Health(TypedDict):
    status: Literal["ok", "degraded"]
    version: str
    machines: int
    problems: list[Problem]


class MachineSummary(TypedDict):
    """A stale machine answers from its last good scan. An unusable one never had any, and lacks the optional keys."""

    name: str
    status: Literal["ok", "stale", "unusable"]
    error: str | None
    revision: NotRequired[Annotated[str, Field(description="Changes whenever an answer may have.")]]
    scanned: NotRequired[Annotated[str, Field(json_schema_extra={"format": "date-time"})]]
    live: NotRequired[bool]
    arch: NotRequired[str | None]
    cpuid: NotRequired[str | None]
    online_cpus: NotRequired[CpuList | None]
    present_cpus: NotRequired[CpuList | None]
    pmu_count: NotRequired[int]
    warnings: list[str]


class Cpu(TypedDict):
    cpu: int
    online: bool
    package: int | None
    thread_siblings: Annotated[str | None, Field(description="The CPUs that are threads of the same core.")]


class BranchCounters(TypedDict):
    nr: int
    width: int


class Pmu(TypedDict):
    name: str
    type: Wide | None
    kind: Literal["core", "uncore", "other"]
    cpus: CpuList | None
    cpuid: str | None
    alias: str | None
    identifier: str | None
    caps: dict[str, str]
    branch_counters: BranchCounters | None
    formats: dict[str, str]


class Pmus(TypedDict):
    arch: str | None
    cpuid: str | None
    online_cpus: CpuList | None
    present_cpus: CpuList | None
    pmus: list[Pmu]


class SysfsEvent(TypedDict):
    name: str
    terms: str
    scale: float
    unit: str
    per_pkg: bool
    snapshot: bool
    parameters: list[str]


class PmuInFull(Pmu):
    events: list[SysfsEvent]


class EventRow(TypedDict):
    """A row of `perf list -j`."""

    Unit: str
    Topic: NotRequired[str]
    EventName: str
    ScaleUnit: NotRequired[str]
    EventType: str
    Deprecated: NotRequired[str]
    BriefDescription: NotRequired[str]
    PublicDescription: NotRequired[str]
    Encoding: NotRequired[str]


class Event(TypedDict):
    """One perf_event_attr, and where to open it."""

    name: str
    pmu: str | None
    cpus: CpuList | None
    type: Wide
    config: Hex
    config1: Hex
    config2: Hex
    config3: Hex
    config4: Hex
    bp_type: int
    sample_period: Wide
    sample_freq: Wide
    default_period: Wide | None
    pinned: bool
    exclusive: bool
    exclude_user: bool
    exclude_kernel: bool
    exclude_hv: bool
    exclude_idle: bool
    exclude_host: bool
    exclude_guest: bool
    precise_ip: int
    scale: float
    unit: str
    per_pkg: bool
    snapshot: bool
    group: Annotated[int | None, Field(description="Shared by a group's members within the spec; the leader is first.")]
    implied: Annotated[bool, Field(description="A leader that was added, such as slots.")]
    attr: Annotated[str, Field(pattern="^([0-9a-f]{2})+$", description="The struct, in the machine's byte order.")]
    warnings: list[str]


class Encoded(TypedDict):
    spec: str
    events: list[Event]


class Refused(TypedDict):
    spec: str
    error: str
    column: int
    suggestions: list[str]


class Match(TypedDict):
    pmu: str | None
    name: str
    extra_terms: str


class Reading(TypedDict):
    pmu: str
    terms: str
    unknown_bits: dict[str, Hex]


class Decoded(TypedDict):
    """A refused spec has the optional keys."""

    spec: str
    matches: list[Match]
    readings: list[Reading]
    error: NotRequired[str]
    column: NotRequired[int]
    suggestions: NotRequired[list[str]]


class Metric(TypedDict):
    name: str
    pmu: str
    groups: list[str]
    expr: str
    available: bool
    events: list[str]
    missing: list[str]
    description: str
    scale: float
    unit: str
    error: str | None


class CpuTables(TypedDict):
    cpuid: str | None
    pmus: list[str]
    tables: list[str]


class CompatToken(TypedDict):
    token: str
    dialect: Literal["regex", "glob", "either"]
    matched: bool
    reason: str
    invalid: bool


class Candidate(TypedDict):
    kind: Literal["event", "metric"]
    source: str
    definition: str
    pmus: list[str]
    matched: bool
    reason: str
    unit: str
    unit_matched: bool
    compat: str
    identifier: str | None
    tokens: list[CompatToken]
    overridden_by: str | None


class FieldValue(TypedDict):
    term: str
    value: Hex
    format: str


class Outcome(TypedDict):
    pmus: list[str]
    event: Event
    terms: str
    fields: list[FieldValue]


class OtherTable(TypedDict):
    table: str
    cpuids: str


class Explanation(TypedDict):
    name: str
    found: bool
    reason: str
    cpus: list[CpuTables]
    candidates: list[Candidate]
    outcomes: list[Outcome]
    metrics: list[Metric]
    elsewhere: list[OtherTable]
    near: list[str]


class SpeCpu(TypedDict):
    cpu: int
    midr: Hex
    name: NotRequired[str]
    pmu_type: Annotated[Wide, Field(description="-1 where no SPE PMU is bound to the CPU.")]
    min_interval: Wide
    event_filter: NotRequired[Hex]


class Spe(TypedDict):
    version: int
    pmu_type: Wide
    cpus: list[SpeCpu]


class Metadata(TypedDict):
    """A fact that the machine's files do not give has no key."""

    mode: str
    byte_order: Literal["little", "big"]
    features: list[int]
    events: list[str]
    arch: NotRequired[str]
    cpuid: NotRequired[str]
    nr_cpus_online: NotRequired[int]
    nr_cpus_available: NotRequired[int]
    pmu_mappings: NotRequired[dict[str, Wide]]
    pmu_caps: NotRequired[dict[str, dict[str, str]]]
    hybrid_topology: NotRequired[dict[str, CpuList]]
    arm_spe: NotRequired[Spe]
    warnings: list[str]


class Change(TypedDict):
    kind: Literal["machine", "pmu", "format", "cap", "event"]
    change: Literal["added", "removed", "changed"]
    pmus: list[str]
    name: str
    before: str | None
    after: str | None
