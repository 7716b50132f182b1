"""The served machines by name, and the rounds that notice changes in them."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from pmuscan.catalog.compat import CompatSyntax
from pmuscan.errors import CatalogError, PmuscanError, did_you_mean, near_names
from pmuscan.fileio.files import YAML_SUFFIXES, cause_of
from pmuscan.machine import open_catalogs
from pmuscan.server.errors import RequestError, quoted
from pmuscan.server.scans import Scan, Tables
from pmuscan.server.served import Served, State
from pmuscan.server.stamps import is_snapshot, tables_stamp
from pmuscan.server.summaries import Health, Problem, Status
from pmuscan.version import __version__

LOCAL = "local"
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+\-]{0,99}")
NAME_RULE = "a machine's name has up to 100 letters, digits and _ . + -, and starts with a letter, a digit or _"
SUFFIXES = (".snapshot", *YAML_SUFFIXES)


class TableSettings(NamedTuple):
    catalogs: Sequence[str] = ()
    builtin: bool = True
    compat_syntax: CompatSyntax = "auto"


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
        self._tables = self._open_tables(self._tables_stamp())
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
        raise RequestError("unknown_machine", f"no machine {quoted(name)}{hint}")

    def scan_of(self, name: str) -> tuple[Scan, Status]:
        state = self.state_of(name)
        if state.scan is None:
            raise RequestError("unusable", f"the machine {name} cannot be served: {state.error}")
        return state.scan, state.status

    def health(self) -> Health:
        errors = [(None, problem) for problem in self._shared_problems]
        own = [(name, served.state.error) for name, served in self.machines.items()]
        problems = [Problem(machine=name, error=error) for name, error in (*errors, *own) if error]
        status: Literal["ok", "degraded"] = "degraded" if problems else "ok"
        return {"status": status, "version": __version__, "machines": len(self.machines), "problems": problems}

    def refresh(self) -> None:
        problems: list[str] = []
        self._refresh_tables(problems)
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

    def _tables_stamp(self) -> str:
        return tables_stamp([*os.environ.get("PMUSCAN_CATALOG", "").split(os.pathsep), *self._settings.catalogs])

    def _open_tables(self, stamp: str) -> Tables:
        catalogs = open_catalogs(self._settings.catalogs, builtin=self._settings.builtin, user_catalogs=True)
        for catalog in catalogs:
            # Now, while its files are there. A broken mapfile is told by the machines that need it.
            with contextlib.suppress(CatalogError):
                list(catalog.every_table())
        return Tables(catalogs, self._settings.compat_syntax, stamp)

    def _refresh_tables(self, problems: list[str]) -> None:
        try:
            if (stamp := self._tables_stamp()) != self._tables.stamp:
                self._tables = self._open_tables(stamp)
        except PmuscanError as error:
            problems.append(str(error))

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
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError as error:
        raise PmuscanError(f"{folder}: {cause_of(error)}") from None
