"""One PMU's folder (Documentation/ABI/testing/sysfs-bus-event_source-devices*). Each file is read on first use."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from pmuscan.abi.cpulist import parse_cpus
from pmuscan.abi.pmunames import split_instance
from pmuscan.abi.terms import (
    EVENT_DETAILS,
    WORDS,
    clean_terms,
    parameters,
    parse_scale,
    parse_word,
    term_names,
)
from pmuscan.roots.paths import DEVICES, FIXED_TYPES
from pmuscan.sysfs.cpus import Cpus
from pmuscan.sysfs.reader import Reader

if TYPE_CHECKING:
    from pmuscan.abi.formats import Format

Kind = Literal["core", "uncore", "other"]


class BranchCounters(NamedTuple):
    nr: int
    width: int


class SysfsEvent(NamedTuple):
    name: str
    terms: str
    scale: float = 1.0
    unit: str = ""
    per_pkg: bool = False
    snapshot: bool = False

    @property
    def parameters(self) -> tuple[str, ...]:
        return parameters(self.terms)


class Pmu:
    def __init__(self, name: str, files: list[str], reader: Reader, cpus: Cpus) -> None:
        self.name = name
        self._reader = reader
        self._cpus = cpus
        self._folder = f"{DEVICES}/{name}"
        self._files = files
        self._formats: dict[str, Format | None] = {}
        self._events: dict[str, SysfsEvent | None] = {}
        self.kind: Kind = "other"
        if name in ("cpu", "cpum_cf") or "cpus" in self._files:
            self.kind = "core"
        elif "cpumask" in self._files and not self.is_spe:
            self.kind = "uncore"

    def __repr__(self) -> str:
        return f"<Pmu {self.name}>"

    @property
    def stem(self) -> str:
        """The part of the name that its siblings share."""
        return split_instance(self.name, core=self.kind == "core")[0]

    @property
    def is_spe(self) -> bool:
        return self.name.startswith("arm_spe_")

    @property
    def is_trace(self) -> bool:
        """Whether it writes a trace to the AUX buffer, and so is usable with no event: intel_pt//."""
        return self.name in ("intel_pt", "intel_bts", "cs_etm") or self.name.startswith(("arm_spe_", "hisi_ptt"))

    @property
    def has_type(self) -> bool:
        """Without reading the file, which a listing would do for hundreds of PMUs."""
        return "type" in self._files or self.type is not None

    @cached_property
    def type(self) -> int | None:
        """None only where the `type` file is missing or malformed."""
        if "type" in self._files:
            return self._reader.value(f"{self._folder}/type", lambda text: parse_word(text, 32))
        if self.name not in FIXED_TYPES:
            self._reader.complain(f"{self._folder}/type", "missing, so this PMU's events cannot be encoded")
        return FIXED_TYPES.get(self.name)

    @cached_property
    def cpus(self) -> tuple[int, ...] | None:
        """The CPUs to open its events on: empty when all are offline, None when the PMU names none."""
        for name in ("cpumask", "cpus"):
            if name in self._files:
                mask = self._reader.value(f"{self._folder}/{name}", parse_cpus)
                if not mask or not self.name.startswith("uncore_"):
                    return mask
                from pmuscan.sysfs.clusters import cluster_cpus

                return cluster_cpus(self.name, mask, self._cpus)
        return self._cpus.online if self.kind == "core" else None

    @cached_property
    def alias(self) -> str | None:
        return self._text("alias") or None

    @cached_property
    def identifier(self) -> str | None:
        # Unlike perf, also ali_drw_pmu_identifier, which is how that driver names the file.
        if "identifier" not in "".join(self._files):
            return None
        names = [name for name in self._files if name.endswith("identifier")]
        return self._text(min(names, key=len, default="")) or None

    @cached_property
    def caps(self) -> Mapping[str, str]:
        texts = ((name, self._reader.text(f"{self._folder}/caps/{name}")) for name in self._listing("caps"))
        return {name: text for name, text in texts if text is not None}

    @cached_property
    def branch_counters(self) -> BranchCounters | None:
        nr, width = self.number_cap("branch_counter_nr"), self.number_cap("branch_counter_width")
        return BranchCounters(nr, width) if nr and width else None

    def number_cap(self, name: str) -> int | None:
        """A cap as a number, or None where the PMU lacks it."""
        text = self.caps.get(name)
        if text is None:
            return None
        try:
            # The intel_pt driver prints hex without 0x.
            return parse_word("0x" + text.removeprefix("0x") if self.name == "intel_pt" else text)
        except ValueError as error:
            self._reader.complain(f"{self._folder}/caps/{name}", str(error))
            return None

    @cached_property
    def formats(self) -> "Mapping[str, Format]":
        return {name: field for name in self.format_names if (field := self.format(name))}

    @cached_property
    def format_names(self) -> list[str]:
        return self._listing("format")

    def format(self, name: str) -> "Format | None":
        """One field, without reading the others."""
        if name not in self._formats:
            from pmuscan.abi.formats import parse_format

            # Most PMUs have these, so asking first whether the file exists would cost more than it saves.
            if name not in ("event", "umask") and name not in self.format_names:
                return None
            self._formats[name] = self._reader.value(f"{self._folder}/format/{name}", parse_format)
        return self._formats[name]

    @cached_property
    def events(self) -> Mapping[str, SysfsEvent]:
        """The events in sysfs alone; Machine.events() adds those of the tables."""
        return {event.name: event for event in map(self.event, self.event_names) if event}

    @cached_property
    def event_names(self) -> dict[str, str]:
        """File names by their lower-case spelling."""
        if "events" not in self._files:
            return {}
        return {name.lower(): name for name in self._event_files if not name.endswith(EVENT_DETAILS)}

    def event(self, key: str) -> SysfsEvent | None:
        """One sysfs event by its lower-case name, without reading the others."""
        if key not in self._events:
            if key not in self.event_names:
                return None
            self._events[key] = self._read_event(self.event_names[key])
        return self._events[key]

    @cached_property
    def _event_files(self) -> dict[str, None]:
        return dict.fromkeys(self._listing("events"))

    def _read_event(self, name: str) -> SysfsEvent | None:
        path = f"{self._folder}/events/{name}"
        terms = self._reader.value(path, clean_terms)
        if terms is None:
            return None
        for term in term_names(terms):
            if term not in self.format_names and term not in WORDS and term != "period":
                self._reader.complain(path, f"uses the term '{term}', which has no format file")
                break
        has = self._event_files
        scale = self._reader.value(path + ".scale", parse_scale) if name + ".scale" in has else 1.0
        if scale is None:  # counts without their scale would mislead
            return None
        unit = self._reader.text(path + ".unit") if name + ".unit" in has else ""
        per_pkg = name + ".per-pkg" in has and self._reader.text(path + ".per-pkg") != "0"
        snapshot = name + ".snapshot" in has and self._reader.text(path + ".snapshot") != "0"
        return SysfsEvent(name, terms, scale, unit or "", per_pkg, snapshot)

    def _text(self, name: str) -> str | None:
        return self._reader.text(f"{self._folder}/{name}") if name in self._files else None

    def _listing(self, name: str) -> list[str]:
        return sorted(self._reader.names(f"{self._folder}/{name}")) if name in self._files else []
