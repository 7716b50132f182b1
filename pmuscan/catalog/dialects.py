"""Recognises a table's dialect by its content, and restates its entries in the fields of perf's tables."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pmuscan.abi.cpuids import format_midr
from pmuscan.abi.terms import clean_terms
from pmuscan.catalog.fields import CODE_FIELDS, FieldError, Fields, canonical, number, text, usual_name
from pmuscan.errors import CatalogError
from pmuscan.fileio.documents import parse_document
from pmuscan.fileio.located import line_of

EXPECTED = (
    "not an event table: expected perf's list of entries with EventName or MetricName, "
    "an intel/perfmon file, Arm's data or telemetry JSON, or the output of `perf list -j`"
)

_TABLE_SIGNS = rb"""(event|metric)[ _-]?name["']?\s*:|archstdevent|countersnum|product_configuration|"_type"\s*:"""
_FILLERS = ("null", "na", "")

# Free-running counters have no event code. The uncore driver takes event=0xff, with the counter's kind in the
# high half of umask and its index in the low half (arch/x86/events/intel/uncore.h).
_FREE_RUNNING = (
    (r"UNC_IIO_CLOCKTICKS_FREERUN", "iio_free_running", 0x10),
    (r"UNC_IIO_BANDWIDTH_IN\.PART(?P<index>\d)_FREERUN", "iio_free_running", 0x20),
    (r"UNC_IIO_BANDWIDTH_OUT\.PART(?P<index>\d)_FREERUN", "iio_free_running", 0x30),
    (r"UNC_M_CLOCKTICKS_FREERUN", "imc_free_running", 0x10),
    (r"UNC_(M_)?MC(?P<box>\d)_TOTAL_REQCOUNT_FREERUN", "imc_free_running", 0x10),
    (r"UNC_(M_)?MC(?P<box>\d)_RDCAS_COUNT_FREERUN", "imc_free_running", 0x20),
    (r"UNC_(M_)?MC(?P<box>\d)_WRCAS_COUNT_FREERUN", "imc_free_running", 0x30),
)


class RawEntry(NamedTuple):
    raw: Fields  # as in the file, for messages
    fields: Fields
    terms: str = ""  # where the dialect gives them ready made
    midr: str = ""

    @property
    def is_perfs(self) -> bool:
        """Whether it is in perf's own dialect, the one that people write by hand."""
        return self.fields is self.raw


class NoTable(CatalogError):
    """A file that is something else, as opposed to a table that is broken."""


def looks_like_table(data: bytes) -> bool:
    """Whether a file was meant as a table, even if it cannot be parsed."""
    return re.search(_TABLE_SIGNS, data.replace(b"\0", b""), re.IGNORECASE) is not None


def table_document(data: bytes, where: str, *, located: bool = False) -> Any:
    """A parsed file of a known dialect."""
    try:
        document = parse_document(data, where, CatalogError, located=located)
    except CatalogError as error:
        raise error if looks_like_table(data) else NoTable(error.path, error.cause, error.line) from None
    if dialect_of(document) is None:
        raise NoTable(where, EXPECTED)
    return document


def dialect_of(document: Any) -> str | None:
    if isinstance(document, list):
        rows = [row for row in document if isinstance(row, dict)]
        keys = {(usual_name(key) or key).lower() for key in set().union(*rows)}
        if keys & {"eventtype", "encoding"}:
            return "perf list"
        if "countertype" in keys or ("takenalone" in keys and _has_fillers(rows, keys)):  # perfmon with no Header
            return "perfmon"
        named = keys & {"eventname", "metricname", "archstdevent", "eventcode", "configcode", "countersnumgeneric"}
        return "perf" if named or not document else None
    if not isinstance(document, dict):
        return None
    if isinstance(events := document.get("Events"), list):
        # perfmon's offcore matrices and lists of bits have this key too.
        names = (usual_name(key) for row in events if isinstance(row, dict) for key in row)
        return "perfmon" if not events or any(name in ("EventName", "EventCode") for name in names) else None
    if isinstance(document.get("events"), dict) and isinstance(document.get("product_configuration"), dict):
        return "arm telemetry"
    if isinstance(document.get("events"), list) and (document.get("_type") == "Events" or "cpuid" in document):
        return "arm data"
    return None


def _has_fillers(rows: list[dict[str, Any]], keys: set[str]) -> bool:
    """Tells perfmon's rows from entries of perf's dialect that someone has marked TakenAlone."""
    return bool(keys & {"offcore", "filter_value"}) or any(value in _FILLERS for row in rows for value in row.values())


def records_of(document: Any, where: str, warnings: list[str]) -> list[RawEntry]:
    """Of a table_document()."""
    dialect = dialect_of(document)
    try:
        if dialect == "perf":
            return [RawEntry(raw, raw) for raw in _objects(document, where)]
        if dialect == "perfmon":
            rows = _objects(document if isinstance(document, list) else document["Events"], where)
            return [record for raw in rows for record in _perfmon(raw, where, warnings)]
        if dialect == "perf list":
            return _perf_list(_objects(document, where), warnings)
        if dialect == "arm data":
            return _arm_data(document, where)
        return list(_arm_telemetry(document, where))
    except FieldError as error:
        raise CatalogError(where, str(error)) from None


def _objects(items: Any, where: str) -> list[Fields]:
    listed = list(items)
    for index, item in enumerate(listed, 1):
        if not isinstance(item, dict):
            raise CatalogError(where, f"entry {index}: expected an object with fields, not {str(item)[:40]}")
    return listed


def _perfmon(raw: Fields, where: str, warnings: list[str]) -> Iterator[RawEntry]:
    try:
        fields = {key: value for key, value in canonical(raw).items() if not _is_filler(key, value)}
        name, register, value = text(fields, "EventName"), fields.pop("Filter", ""), number(fields, "FILTER_VALUE")
    except FieldError as error:
        raise CatalogError(where, f"entry {raw.get('EventName')}: {error}", line_of(raw)) from None
    if "Unit" in fields:
        fields["PerPkg"] = "1"
    if value:
        # config1 holds filter register 0 in its low half, and register 1 in its high half.
        half = re.fullmatch(r"(?:cha)?filter([01])(\[.*)?", str(register).lower())
        if not half:
            warnings.append(f"{name} is left out: the place of its filter '{register}' is not known")
            return
        fields["Filter"] = f"config1={value << 32 * int(half[1]):#x}"
    kind = str(fields.get("CounterType") or fields.get("Counter")).upper()
    if kind == "FREERUN":
        yield from _free_running(raw, fields, name, warnings)
    elif kind == "FIXED" and "Unit" in fields:
        # Linux calls the NCU's clock one or the other, by generation.
        for unit in ("CNCU", "CLOCK") if fields["Unit"] == "NCU" else (fields["Unit"],):
            yield RawEntry(raw, fields | {"Unit": unit}, "event=0xff")
    else:
        yield RawEntry(raw, fields)


def _is_filler(key: str, value: Any) -> bool:
    """perfmon fills the fields that it does not use."""
    is_zero = value in ("0", "0x00") and key not in ("EventCode", "Counter", "CounterHTOff")
    return is_zero or value in _FILLERS


def _free_running(raw: Fields, fields: dict[str, Any], name: str, warnings: list[str]) -> Iterator[RawEntry]:
    for pattern, unit, umask in _FREE_RUNNING:
        if found := re.fullmatch(pattern, name.upper()):
            parts = found.groupdict()
            unit += f"_{parts['box']}" if "box" in parts else ""
            yield RawEntry(raw, fields | {"Unit": unit}, f"event=0xff,umask={umask + int(parts.get('index', 0)):#x}")
            return
    warnings.append(f"{name} is left out: the driver's code for this free-running counter is not known")


def _perf_list(rows: list[Fields], warnings: list[str]) -> list[RawEntry]:
    records, metrics = [], dict[tuple[str, str], dict[str, Any]]()
    keep = ("Unit", "Topic", "ScaleUnit", "BriefDescription", "PublicDescription", "Deprecated", "MetricThreshold")
    for row in rows:
        raw = canonical(row)
        if not raw.keys().isdisjoint((*CODE_FIELDS, "ArchStdEvent")):  # an entry of perf's tables among the rows
            records.append(RawEntry(row, row))
            continue
        fields = {key: raw[key] for key in keep if key in raw}
        name, encoding = text(raw, "EventName"), text(_lowered(raw), "encoding")
        if "MetricName" in raw:
            # perf prints a metric once for each of its groups.
            fields |= {"MetricName": raw["MetricName"], "MetricExpr": raw.get("MetricExpr"), "MetricGroup": ""}
            metric = metrics.setdefault((text(raw, "MetricName"), text(raw, "Unit")), fields)
            metric["MetricGroup"] = f"{metric['MetricGroup']};{text(raw, 'MetricGroup')}".strip(";")
        # Rows without a topic come from sysfs, which each machine reads for itself.
        elif encoding and "Topic" in raw and "/legacy-" not in encoding and raw.get("Unit") not in ("software", "tool"):
            pmu, _, terms = encoding.rstrip("/").partition("/")
            fields |= {"EventName": name.split("/")[1].partition(",")[0] if "/" in name else name}
            fields.setdefault("Unit", pmu)
            try:
                # Some versions of perf print the period's name as (null).
                records.append(RawEntry(row, fields, clean_terms(terms.replace("(null)=", "period="))))
            except ValueError:
                warnings.append(f"{name} is left out: its Encoding '{encoding}' is not a list of terms")
        elif "eventtype" not in _lowered(raw) and "Topic" not in raw and name:
            warnings.append(f"{name} is left out: it needs an EventCode, or an Encoding and a Topic")
    return records + [RawEntry(fields, dict(fields)) for fields in metrics.values()]


def _lowered(raw: Fields) -> Fields:
    return {key.lower(): value for key, value in raw.items()}


def _arm_midr(implementer: int, part: int) -> str:
    return format_midr(implementer << 24 | 0xF << 16 | part << 4)


def _arm_event(raw: Fields, name: Any, topic: str, midr: str) -> RawEntry:
    given = _lowered(raw)
    brief, full = given.get("title") or given.get("description"), given.get("description")
    fields = {"EventName": name, "EventCode": given["code"], "BriefDescription": brief, "PublicDescription": full}
    return RawEntry(raw, fields | {"Topic": topic.lower().replace("_", " ")}, midr=midr)


def _arm_data(document: Fields, where: str) -> list[RawEntry]:
    cpu = number(document, "cpuid")  # implementer and part; the files for a whole architecture have none
    midr = _arm_midr(cpu >> 12, cpu & 0xFFF) if cpu else ""
    # An event with no code reaches only the trace unit.
    events = [
        raw for raw in _objects(document["events"], where) if _lowered(raw).get("name") and "code" in _lowered(raw)
    ]
    if not events:
        raise NoTable(where, "an Arm data file in which no event has both a name and a code")
    return [_arm_event(raw, _lowered(raw)["name"], text(raw, "component") or text(raw, "type"), midr) for raw in events]


def _arm_telemetry(document: Fields, where: str) -> Iterator[RawEntry]:
    product = document["product_configuration"]
    if not number(product, "implementer") or not number(product, "part_num"):
        raise CatalogError(where, "product_configuration lacks the implementer or the part_num")
    midr = _arm_midr(number(product, "implementer"), number(product, "part_num"))
    topics, groups = _arm_groups(document, "function", "events"), _arm_groups(document, "metrics", "metrics")
    for name, raw in zip(document["events"], _objects(document["events"].values(), where), strict=True):
        if "code" not in _lowered(raw):
            raise CatalogError(where, f"event {name}: field code: is missing", line_of(raw))
        yield _arm_event(raw, name, topics.get(name, [""])[0], midr)
    metrics = _section(document, "metrics")
    for name, raw in zip(metrics, _objects(metrics.values(), where), strict=True):
        fields = {"MetricName": name, "MetricExpr": raw.get("formula"), "BriefDescription": raw.get("description")}
        fields |= {"MetricGroup": ";".join(groups.get(name, ())), "ScaleUnit": "1 " + text(raw, "units")}
        if isinstance(events := raw.get("sample_events"), list) and events:
            fields["PublicDescription"] = f"Sample with: {';'.join(map(str, events))}"
        yield RawEntry(raw, fields, midr=midr)


def _arm_groups(document: Fields, section: str, members: str) -> dict[str, list[str]]:
    """The groups that each event or metric is in."""
    groups: dict[str, list[str]] = {}
    for group, body in _section(_section(document, "groups"), section).items():
        names = body.get(members) if isinstance(body, dict) else None
        for name in names if isinstance(names, list) else ():
            groups.setdefault(str(name), []).append(group)
    return groups


def _section(document: Fields, name: str) -> Fields:
    section = document.get(name)
    return section if isinstance(section, dict) else {}
