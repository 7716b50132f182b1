"""The fields of one entry in perf's event tables, and the terms that they stand for.

The facts in the tables below (field names, their terms, MSR numbers and fixed-counter codes) are those of
tools/perf/pmu-events/jevents.py in Linux 7.3, and of the README of intel/perfmon.
"""

import functools
import re
from collections.abc import Mapping
from typing import Any

from pmuscan.abi.terms import clean_terms, parse_number, show_number

# At most one of these gives the event's code; the first present wins over EventCode.
CODE_TERMS = {
    "ConfigCode": "config", "EventidCode": "eventid",
    "LegacyConfigCode": "legacy-hardware-config", "LegacyCacheCode": "legacy-cache-config",
}  # fmt: skip
# Each of these becomes a term unless it is zero.
VALUE_TERMS = {
    "AnyThread": "any", "PortMask": "ch_mask", "CounterMask": "cmask", "EdgeDetect": "edge", "Equal": "eq",
    "FCMask": "fc_mask", "Invert": "inv", "SampleAfterValue": "period", "UMask": "umask", "NodeType": "type",
    "RdWrMask": "rdwrmask", "EnAllCores": "enallcores", "EnAllSlices": "enallslices", "SliceId": "sliceid",
    "ThreadMask": "threadmask",
}  # fmt: skip
CODE_FIELDS = (*CODE_TERMS, "EventCode")
FLAG_FIELDS = ("AnyThread", "EdgeDetect", "Equal", "Invert", "EnAllCores", "EnAllSlices")
ENCODING_FIELDS = (*CODE_FIELDS, *VALUE_TERMS, "ExtSel", "UMaskExt", "Filter", "MSRIndex", "MSRValue")
# Losing one of these to a misspelling changes what is counted, or where.
VITAL_FIELDS = (*ENCODING_FIELDS, "EventName", "ArchStdEvent", "Unit", "Compat", "ScaleUnit")
PROSE_FIELDS = ("BriefDescription", "PublicDescription", "Topic", "Errata")
KNOWN_FIELDS = (
    *VITAL_FIELDS, *PROSE_FIELDS, "Deprecated", "PerPkg",
    "Experimental", "Counter", "CounterHTOff", "CountersNumFixed", "CountersNumGeneric", "PEBS", "Data_LA",
    "RetirementLatencyMin", "RetirementLatencyMean", "RetirementLatencyMax",
    "MetricName", "MetricExpr", "MetricGroup", "MetricThreshold", "MetricConstraint", "MetricgroupNoGroup",
    "DefaultMetricgroupName", "DefaultShowEvents", "AggregationMode", "MetricUnavailable",
    # intel/perfmon
    "CounterType", "FILTER_VALUE", "ELLC", "TakenAlone", "L1_Hit_Indication", "Offcore", "PEBScounters", "Precise",
    "CollectPEBSRecord", "PDISTCounter", "Speculative", "PRECISE_STORE",
)  # fmt: skip
_SPELLINGS = {name.lower().replace("_", ""): name for name in KNOWN_FIELDS}
_KNOWN = frozenset(KNOWN_FIELDS)

# The term for each model-specific register that holds an event's extra value.
_MSR_TERMS = {0x3F6: "ldlat", 0x3F7: "frontend"} | dict.fromkeys((0x1A6, 0x1A7, *range(0x3E0, 0x3E4)), "offcore_rsp")
# Intel's tables give the fixed counters pseudo-codes. As in perf, these names get the architectural codes.
FIXED_COUNTERS = {
    "inst_retired.any": "event=0xc0,period=2000003",
    "inst_retired.any_p": "event=0xc0,period=2000003",
    "cpu_clk_unhalted.thread": "event=0x3c,period=2000003",
    "cpu_clk_unhalted.core": "event=0x3c,period=2000003",
    "cpu_clk_unhalted.thread_any": "event=0x3c,any=1,period=2000003",
    "cpu_clk_unhalted.ref": "event=0,umask=3,period=2000003",
}

# Offcore events list a code or umask for each of their registers, even where the entry names no register.
_OFFCORE_CODES = (0xB7, 0x2A)
_FLAGS = {"true": 1, "yes": 1, "on": 1, "false": 0, "no": 0, "off": 0}

Fields = Mapping[str, Any]


class FieldError(ValueError):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"field {field}: {cause}")
        self.field = field
        self.cause = cause


class LeftOut(FieldError):
    """A fault that costs one entry, not its table: catalogs that users have stored may hold it."""


@functools.lru_cache(maxsize=256)
def usual_name(key: str) -> str | None:
    """The known field that a key names, in any letter case and with or without separators."""
    return _SPELLINGS.get(re.sub(r"[\s_-]", "", key.lower()))


def has_separators(key: str) -> bool:
    """Whether it is a known field written as Event_Code is. A stored catalog may hold anything under such a key."""
    return key.strip().lower() != (usual_name(key) or key.strip()).lower()


def canonical(raw: Fields) -> Fields:
    """The same entry with its field names as perf spells them."""
    if _KNOWN.issuperset(raw):
        return raw
    fields: dict[str, Any] = {}
    for key, value in raw.items():
        name = usual_name(key) or key
        if name in raw and has_separators(key):
            continue  # Event_Code beside EventCode gets the warning for an unknown field
        if name in fields:
            raise FieldError(key, f"repeats {name} in another spelling")
        fields[name] = value
    return fields


def text(fields: Fields, name: str) -> str:
    value = fields.get(name)
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    # JSON's 43401 is still exact; 43e03 has already become another number.
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    raise FieldError(name, f"expected text in quotes, not {str(value)[:40]}")


def numbers(fields: Fields, name: str) -> list[int]:
    """Zero when absent."""
    value = fields.get(name, 0)
    if isinstance(value, bool) or (isinstance(value, str) and value.lower() in ("true", "false")):
        raise LeftOut(name, f"expected a number, not {str(value).lower()}")
    if isinstance(value, int) and value >= 0:
        found = [value]
    elif isinstance(value, str) and value.strip():
        if name == "SampleAfterValue" and re.fullmatch(r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}", value.strip()):
            value = value.replace(",", "")
        try:
            found = [parse_number(part.strip()) for part in value.split(",")]
        except ValueError as error:
            raise FieldError(name, str(error)) from None
    else:
        is_empty = value is None or isinstance(value, str)
        raise FieldError(name, "has no value" if is_empty else f"expected a number, not {str(value)[:40]}")
    if found[0] >> 64:
        raise FieldError(name, "does not fit in 64 bits")
    return found


def number(fields: Fields, name: str) -> int:
    """Of an offcore event's list, such as '0xB7, 0xBB', the first; the driver moves to the others by itself."""
    if name not in fields:
        return 0
    first, *others = numbers(fields, name)
    if others and not _lists_registers(fields, name):
        raise LeftOut(name, f"expected one number with no comma, not '{fields[name][:40]}'")
    return first


def _lists_registers(fields: Fields, name: str) -> bool:
    if name not in ("EventCode", "UMask"):
        return name == "MSRIndex"
    return len(numbers(fields, "MSRIndex")) > 1 or numbers(fields, "EventCode")[0] in _OFFCORE_CODES


def flag(fields: Fields, name: str) -> int:
    """A number, or a word such as yes or false."""
    if name not in fields:
        return 0
    word = _FLAGS.get(str(fields[name]).strip().lower())
    if word is None and isinstance(fields[name], str) and fields[name].isalpha():
        raise FieldError(name, f"expected 1 or 0, or yes or no, not '{fields[name][:40]}'")
    return number(fields, name) if word is None else word


def value_of(fields: Fields, name: str) -> int:
    return flag(fields, name) if name in FLAG_FIELDS else number(fields, name)


def selection_of(terms: str) -> frozenset[tuple[str, int | str]]:
    """Equal for two lists of terms that select the same event, however they are written."""
    pairs = (term.partition("=") for term in terms.split(","))
    values = ((name, value if value == "?" else parse_number(value or "1")) for name, _, value in pairs)
    return frozenset((name, value) for name, value in values if value and name != "period")


def terms_of(fields: Fields) -> str:
    code = next((name for name in CODE_TERMS if name in fields), None)
    if code:
        terms = [f"{CODE_TERMS[code]}={show_number(number(fields, code))}"]
    else:
        terms = [f"event={show_number(number(fields, 'EventCode') | number(fields, 'ExtSel') << 8)}"]
    values = {term: value_of(fields, name) for name, term in VALUE_TERMS.items() if name in fields}
    # On IIO, UMaskExt only repeats PortMask and FCMask, which have terms of their own.
    if "UMaskExt" in fields and not (values.get("ch_mask") or values.get("fc_mask")):
        values["umask"] = values.get("umask", 0) | number(fields, "UMaskExt") << 8
    terms += [f"{term}={value if term == 'period' else show_number(value)}" for term, value in values.items() if value]
    if extra := text(fields, "Filter"):
        try:
            terms.append(clean_terms(extra))
        except ValueError as error:
            raise FieldError("Filter", str(error)) from None
    if register := number(fields, "MSRIndex"):
        if register not in _MSR_TERMS:
            raise FieldError("MSRIndex", f"no term is known for register {register:#x}")
        # Linux's tables leave out a value of zero.
        terms.append(f"{_MSR_TERMS[register]}={show_number(number(fields, 'MSRValue'))}")
    elif number(fields, "MSRValue"):
        raise FieldError("MSRValue", "comes without an MSRIndex")
    return ",".join(terms)
