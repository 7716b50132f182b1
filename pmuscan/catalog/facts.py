"""What a table says of an event besides its encoding: its counters, precise sampling and retirement latency."""

import functools
import math
import re
from collections.abc import Callable
from typing import NamedTuple

from pmuscan.abi.cpulist import format_cpus, parse_cpus
from pmuscan.catalog.fields import FieldError, Fields, flag, number, numbers, text

# Tables up to Knights Landing number the fixed counters from 1, so for these names the kernel's number is taken.
_FIXED_BY_NAME = {
    "inst_retired.any": 0, "cpu_clk_unhalted.core": 1, "cpu_clk_unhalted.thread": 1, "cpu_clk_unhalted.thread_any": 1,
    "cpu_clk_unhalted.ref": 2, "cpu_clk_unhalted.ref_tsc": 2,
}  # fmt: skip
_FIRST_FIXED = 32  # some tables give a fixed counter by its bit in the global control register
_MOST_COUNTERS = 64
_LATENCY_FIELDS = ("RetirementLatencyMin", "RetirementLatencyMean", "RetirementLatencyMax")


class Latency(NamedTuple):
    """In core cycles."""

    min: float
    mean: float
    max: float


class Facts(NamedTuple):
    """A field is empty where the table is silent."""

    counters: tuple[int, ...] = ()  # the general counters that can take it, with SMT on
    counters_smt_off: tuple[int, ...] = ()
    fixed: int | None = None  # as the kernel numbers them
    free_running: bool = False
    pebs: int = 0  # 1 if it can be sampled precisely, 2 if only so
    taken_alone: bool = False
    registers: tuple[int, ...] = ()  # the model-specific registers, any one of which can hold its extra value
    latency: Latency | None = None

    def sentences(self) -> list[str]:
        said = []
        if self.counters:
            noun = "counter" if len(self.counters) == 1 else "counters"
            said.append(f"runs on {noun} {format_cpus(self.counters)}")
        if self.counters_smt_off and self.counters_smt_off != self.counters:
            said.append(f"with SMT off, runs on {format_cpus(self.counters_smt_off)}")
        if self.fixed is not None:
            said.append(f"runs on fixed counter {self.fixed}")
        if self.free_running:
            said.append("reads a free-running counter")
        if self.registers:
            said.append(f"needs the extra register {' or '.join(map(hex, self.registers))}")
        if self.taken_alone:
            said.append("must be taken alone")
        if self.pebs:
            said.append("can be sampled precisely (PEBS)" if self.pebs == 1 else "is for precise sampling (PEBS) only")
        if self.latency:
            low, mean, high = self.latency
            said.append(f"retires in {mean:g} cycles on average, from {low:g} to {high:g}")
        return said


@functools.lru_cache(maxsize=512)
def parse_facts(fact_text: str) -> Facts:
    """The inverse of fact_text_of()."""
    given = {key: value for key, _, value in (word.partition("=") for word in fact_text.split())}
    return Facts(
        parse_cpus(given.get("on", "")),
        parse_cpus(given.get("nosmt", "")),
        int(given["fixed"]) if "fixed" in given else None,
        "free" in given,
        int(given.get("pebs", 0)),
        "alone" in given,
        tuple(int(register, 16) for register in given["msr"].split(",")) if "msr" in given else (),
        Latency(*map(float, given["latency"].split(","))) if "latency" in given else None,
    )


def fact_text_of(name: str, fields: Fields, ignored: Callable[[FieldError], None]) -> str:
    """An entry's facts as words such as `on=0-3 pebs=1`. A fact that cannot be read costs only itself."""
    words = []
    for word_of in (_counter, _counter_smt_off, _pebs, _taken_alone, _registers, _latency):
        try:
            words.append(word_of(name, fields))
        except FieldError as error:
            ignored(error)
    return " ".join(filter(None, words))


def _counter(name: str, fields: Fields) -> str:
    if "free_running" in text(fields, "Unit").lower():
        return "free"
    word = _counter_word("Counter", _counter_text(fields, "Counter"))
    return f"fixed={_FIXED_BY_NAME[name]}" if word.startswith("fixed") and name in _FIXED_BY_NAME else word


def _counter_smt_off(name: str, fields: Fields) -> str:
    word = _counter_word("CounterHTOff", _counter_text(fields, "CounterHTOff"))
    return word.replace("on=", "nosmt=") if word.startswith("on=") else ""


def _counter_text(fields: Fields, field: str) -> str:
    value = fields.get(field)
    return ",".join(map(str, value)) if isinstance(value, list) else text(fields, field)


@functools.lru_cache(maxsize=256)
def _counter_word(field: str, written: str) -> str:
    if fixed := re.fullmatch(r"(?ai)fixed[ _]*(?:counter)?[ _]*(\d\d?)?", written):
        return f"fixed={int(fixed[1] or 0)}"
    try:
        counters = parse_cpus(written)
        if counters and counters[-1] >= _MOST_COUNTERS:
            raise ValueError
    except ValueError:
        raise FieldError(field, f"expected counters such as 0,1,2,3 or Fixed counter 1, not '{written[:40]}'") from None
    if len(counters) == 1 and counters[0] >= _FIRST_FIXED:
        return f"fixed={counters[0] - _FIRST_FIXED}"
    return f"on={format_cpus(counters)}" if counters else ""


def _pebs(name: str, fields: Fields) -> str:
    level = flag(fields, "PEBS") or flag(fields, "Precise")
    if level > 2:
        raise FieldError("PEBS", f"expected 0, 1 or 2, not {level}")
    return f"pebs={level}" if level else ""


def _taken_alone(name: str, fields: Fields) -> str:
    return "alone" if flag(fields, "TakenAlone") else ""


def _registers(name: str, fields: Fields) -> str:
    if not number(fields, "MSRIndex"):
        return ""
    return "msr=" + ",".join(f"{register:x}" for register in numbers(fields, "MSRIndex"))


def _latency(name: str, fields: Fields) -> str:
    given = {field: _cycles(fields, field) for field in _LATENCY_FIELDS if field in fields}
    if not given:
        return ""
    mean = given.get("RetirementLatencyMean")
    if mean is None:
        raise FieldError(next(iter(given)), "comes without a RetirementLatencyMean")
    return "latency=" + ",".join(repr(given.get(field, mean)).removesuffix(".0") for field in _LATENCY_FIELDS)


def _cycles(fields: Fields, field: str) -> float:
    try:
        cycles = float(str(fields[field]))
    except ValueError:
        cycles = math.nan
    if not 0 <= cycles < math.inf:
        raise FieldError(field, f"expected a number of cycles such as 2.46, not '{str(fields[field])[:40]}'")
    return cycles
