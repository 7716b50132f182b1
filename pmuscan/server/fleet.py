"""The served machines by name, each with its last good scan, and the rounds that notice changes in them.

A round compares stamps, which are cheap looks at a root or a table, and reads again what has another stamp.
"""

import contextlib
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from pmuscan.catalog.compat import CompatSyntax
from pmuscan.catalog.table import is_table_file
from pmuscan.catalog.tableset import MAPFILE
from pmuscan.errors import CatalogError, PmuscanError, RootError
from pmuscan.fileio.files import YAML_SUFFIXES, Files, blaming, read_head
from pmuscan.machine import modeller, open_catalogs
from pmuscan.roots.paths import CPUS, DEVICES, MODEL, PRESET
from pmuscan.roots.root import open_root
from pmuscan.roots.snapshot import MAGIC
from pmuscan.server.bounds import RequestError
from pmuscan.server.scans import LOCK, FrozenRoot, Scan, ScanFacts, Tables, digest
from pmuscan.store import catalogs_from_environment, store_folder
from pmuscan.store.registry import MANIFEST
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.reader import Reader
from pmuscan.version import __version__
from pmuscan.wording import did_you_mean, near_names

LOCAL = "local"
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+\-]{0,99}")
NAME_RULE = "a machine's name has up to 100 letters, digits and _ . + -, and starts with a letter, a digit or _"
SUFFIXES = (".snapshot", *YAML_SUFFIXES)
_CLOCK_STEP_SECONDS = 2
# A root that takes longer to read in full is read so only every few rounds.
_READING_SECONDS_A_ROUND = 0.01
_READINGS = 4  # of a root that keeps changing, before a round gives up
MachineStatus = Literal["ok", "stale", "unusable"]


class HealthProblem(TypedDict):
    machine: str | None
    error: str


class Health(TypedDict):
    status: Literal["ok", "degraded"]
    version: str
    machines: int
    problems: list[HealthProblem]


class MachineSummary(ScanFacts):
    """A stale machine answers from its last good scan. An unusable one never had any, and lacks the optional keys."""

    name: str
    status: MachineStatus
    error: str | None
    warnings: list[str]


def file_stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError as error:
        return error.errno
    # Two writes within one step of the file system's clock look alike, so a young file's stamp changes once more.
    is_young = abs(time.time() - status.st_ctime) < _CLOCK_STEP_SECONDS
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, is_young


def hotplug_stamp(files: Files) -> object:
    """The PMUs with their types and CPUs. A driver that is loaded again keeps its name and gets another type."""
    reader, paths = Reader(files), [f"{CPUS}/online", f"{CPUS}/present"]
    paths += [f"{DEVICES}/{pmu}/{name}" for pmu in sorted(reader.names(DEVICES)) for name in ("type", "cpus")]
    return digest([*((path, reader.text(path)) for path in paths), reader.warnings])


def tables_stamp(catalogs: Iterable[str]) -> str:
    """Of the named catalogs and the added ones. An add or a remove always replaces a manifest."""
    paths = []
    for catalog in catalogs:
        paths += _files_below(catalog) if os.path.isdir(catalog) else [catalog]
        if os.path.basename(catalog) == MAPFILE:
            paths += _files_below(os.path.dirname(catalog) or ".")
    with contextlib.suppress(OSError):
        store = store_folder()
        paths += [os.path.join(store, name) for name in sorted(os.listdir(store)) if name.endswith(MANIFEST)]
    return digest((path, file_stamp(path)) for path in paths)


def _files_below(folder: str) -> list[str]:
    # A kernel checkout has too many other files to walk every few seconds.
    tables = os.path.join(folder, "tools/perf/pmu-events/arch")
    found = []
    for parent, folders, names in os.walk(tables if os.path.isdir(tables) else folder):  # which passes over closed ones
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [os.path.join(parent, name) for name in sorted(names) if name == MAPFILE or is_table_file(name)]
    return found


def is_snapshot(path: str) -> bool:
    try:
        return read_head(path, len(MAGIC)).lower() == MAGIC.encode()
    except OSError:
        return False


class State(NamedTuple):
    """Replaced whole, so a request never sees half of a change."""

    scan: Scan | None = None
    error: str | None = None

    @property
    def status(self) -> MachineStatus:
        return "unusable" if self.scan is None else "stale" if self.error else "ok"

    def summary(self, name: str) -> MachineSummary:
        facts, warnings = (self.scan.facts, self.scan.warnings) if self.scan else (ScanFacts(), [])
        return {"name": name, "status": self.status, "error": self.error, **facts, "warnings": warnings}


class Served:
    """One machine: its last good scan, and how that is kept up to date."""

    def __init__(self, root: str | None, cpuid: str | None = None) -> None:
        self.root = root
        self.state = State()
        cpuid = cpuid or (os.environ.get("PERF_CPUID") if root is None else None)
        self._cpuid = (cpuid or "").strip() or None
        self._stamps: object = None
        self._rounds_to_full_read = math.inf

    def refresh(self, tables: Tables) -> None:
        """One round. What goes wrong is kept in the state, beside the last good scan."""
        self._rounds_to_full_read -= 1
        stamps = self._root_stamp(), tables.stamp
        if stamps == self._stamps and self._rounds_to_full_read > 0:
            return
        self._stamps = stamps
        last = self.state.scan.frozen if self.state.scan else None
        start = time.thread_time()
        try:
            frozen = self._steady_reading(last, tables)
            if last and frozen is not last and (part := frozen.part_lost_since(last)):
                raise RootError(part, "it is gone; put it back, or restart the service to do without it")
            cost = time.thread_time() - start
            self.state = self._updated(frozen, tables)
        except PmuscanError as error:
            cost = time.thread_time() - start
            self.state = State(self.state.scan, str(error))
        is_settled = self._is_one_file() and not self.state.error
        self._rounds_to_full_read = math.inf if is_settled else cost / _READING_SECONDS_A_ROUND

    def _steady_reading(self, previous: FrozenRoot | None, tables: Tables) -> FrozenRoot:
        """A reading that overlaps a change mixes two states, so one counts only if it repeats the one before."""

        def model(cpu: str, warn: Callable[[str], None]) -> Mapping[str, Any]:
            with LOCK:  # a cpu: root is made from the shared tables
                return modeller(tables.catalogs)(cpu, warn)

        for _ in range(_READINGS):
            frozen = FrozenRoot(Hardware(open_root(self.root, model), self._cpuid))
            if previous and previous.digest == frozen.digest:
                return previous
            if self._is_one_file():
                return frozen
            previous = frozen
        raise RootError(self.root or "this machine", "it keeps changing while it is read")

    def _updated(self, frozen: FrozenRoot, tables: Tables) -> State:
        try:
            return State(self._scan(frozen, tables))
        except CatalogError as error:
            if self.state.scan is None:
                raise
            # PMUs still come and go while a table is broken.
            return State(self._scan(frozen, self.state.scan.tables), str(error))

    def _scan(self, frozen: FrozenRoot, tables: Tables) -> Scan:
        if self.state.scan and (self.state.scan.frozen, self.state.scan.tables) == (frozen, tables):
            return self.state.scan
        with LOCK:
            return Scan(frozen, tables)

    def _root_stamp(self) -> object:
        if self.state.scan and self.state.scan.frozen.disk:
            return hotplug_stamp(self.state.scan.frozen.disk)
        return self.root and file_stamp(self.root)

    def _is_one_file(self) -> bool:
        """A folder has many more files than its stamp covers, and a YAML machine may extend others."""
        return self.root is not None and (self.root.startswith((PRESET, MODEL)) or is_snapshot(self.root))


class TableSettings(NamedTuple):
    catalogs: Sequence[str] = ()
    builtin: bool = True
    compat_syntax: CompatSyntax = "auto"

    @property
    def paths(self) -> list[str]:
        return [*catalogs_from_environment(), *self.catalogs]

    def options(self) -> list[str]:
        """As a command takes them, in any folder and environment."""
        words = [word for path in self.paths for word in ("--catalog", os.path.abspath(path))]
        words += [] if self.builtin else ["--no-builtin"]
        return words if self.compat_syntax == "auto" else [*words, "--compat-syntax", self.compat_syntax]


class Fleet:
    """One thread refreshes it. Others only read its members, which are replaced whole and never changed."""

    def __init__(
        self, named: Mapping[str, Served], folders: Sequence[str], settings: TableSettings, warn: Callable[[str], None]
    ) -> None:
        """Raises PmuscanError for what the user named. A bad file in a folder is only reported."""
        self.machines: Mapping[str, Served] = {}
        self._named = named
        self._settings = settings
        self._warn = warn
        self._listings = {folder: _listing(folder) for folder in folders}
        self._tables = self._open_tables(tables_stamp(self._settings.paths))
        self._shared_problems: list[str] = []
        self._told: set[str] = set()
        for served in named.values():
            served.refresh(self._tables)
            if served.state.error:
                raise PmuscanError(served.state.error)
        self.refresh()

    def state_of(self, name: str) -> State:
        if served := self.machines.get(name):
            return served.state
        hint = did_you_mean(near_names(name, self.machines))
        raise RequestError("unknown_machine", f"no machine '{name}'{hint}")

    def scan_of(self, name: str) -> tuple[Scan, MachineStatus]:
        state = self.state_of(name)
        if state.scan is None:
            raise RequestError("unusable", f"the machine {name} cannot be served: {state.error}")
        return state.scan, state.status

    def health(self) -> Health:
        errors = [(None, problem) for problem in self._shared_problems]
        own = [(name, served.state.error) for name, served in self.machines.items()]
        problems = [HealthProblem(machine=name, error=error) for name, error in (*errors, *own) if error]
        status: Literal["ok", "degraded"] = "degraded" if problems else "ok"
        return {"status": status, "version": __version__, "machines": len(self.machines), "problems": problems}

    def refresh(self) -> None:
        problems: list[str] = []
        try:
            if (stamp := tables_stamp(self._settings.paths)) != self._tables.stamp:
                self._tables = self._open_tables(stamp)
        except PmuscanError as error:
            problems.append(str(error))
        machines = {**self._named, **self._in_folders(problems)}
        for served in machines.values():
            try:
                served.refresh(self._tables)
            except Exception as error:  # one machine must not end the watch over the others
                served.state = State(served.state.scan, f"a defect in pmuscan: {error!r}")
        self.machines, self._shared_problems = machines, problems
        self._tell_news()

    @contextlib.contextmanager
    def watched(self, seconds: float) -> Iterator[None]:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(seconds):
                self.refresh()

        threading.Thread(target=watch, name="pmuscan-watch", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _open_tables(self, stamp: str) -> Tables:
        catalogs = open_catalogs(self._settings.catalogs, builtin=self._settings.builtin, user_catalogs=True)
        for catalog in catalogs:
            # Now, while its files are there. A broken mapfile is told by the machines that need it.
            with contextlib.suppress(CatalogError):
                list(catalog.every_table())
        return Tables(catalogs, self._settings.compat_syntax, stamp, self._settings.options())

    def _in_folders(self, problems: list[str]) -> dict[str, Served]:
        found: dict[str, Served] = {}
        for folder in self._listings:
            try:
                self._listings[folder] = _listing(folder)
            except PmuscanError as error:
                problems.append(str(error))
            for file in self._listings[folder]:
                path, (name, suffix) = os.path.join(folder, file), os.path.splitext(file)
                if suffix.lower() not in SUFFIXES:
                    if is_snapshot(path):
                        problems.append(f"{path} is not served: its name does not end in {SUFFIXES[0]}")
                elif not NAME.fullmatch(name):
                    problems.append(f"{path} is not served: {NAME_RULE}")
                elif name in found or name in self._named:
                    problems.append(f"{path} is not served: another machine is named {name}")
                else:
                    known = self.machines.get(name)
                    found[name] = known if known and known.root == path else Served(path)
        return found

    def _tell_news(self) -> None:
        """Each problem and warning once, for as long as it lasts."""
        lines = list(self._shared_problems)
        for name, served in self.machines.items():
            scan, error = served.state
            lines += [f"{name}: {warning}" for warning in scan.warnings] if scan else []
            if error:
                lines.append(f"{name} {'keeps its last good state' if scan else 'cannot be served'}: {error}")
        for line in lines:
            if line not in self._told:
                self._warn(line)
        self._told = set(lines)


def _listing(folder: str) -> list[str]:
    with blaming(folder):
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
