"""Tracepoint ids from the root's tracefs (Documentation/trace/events.rst)."""

from fnmatch import fnmatchcase

from pmuscan.abi.terms import parse_word
from pmuscan.fileio.files import cause_of
from pmuscan.roots.paths import TRACEFS
from pmuscan.sysfs.reader import Reader


class Tracefs:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._events: dict[str, list[str]] = {}
        self._ids: dict[str, int | None] = {}
        self.closed: dict[str, OSError] = {}  # the folders that cannot be read, which usually takes root
        self._folder = next(filter(self._is_mounted, (f"{mount}/events" for mount in TRACEFS)), "")
        self.systems = self._folders(self._folder) if self._folder else []

    @property
    def problem(self) -> str | None:
        """Why there are no tracepoints, if so."""
        where = self._reader.files.where
        causes = (f"{where(folder)} cannot be read: {cause_of(error)}" for folder, error in self.closed.items())
        return None if self._folder else next(causes, f"tracefs is not mounted at {where(TRACEFS[0])}")

    def events(self, system: str) -> list[str]:
        if system not in self._events:
            self._events[system] = self._folders(f"{self._folder}/{system}") if system in self.systems else []
        return self._events[system]

    def find(self, system_glob: str, event_glob: str) -> dict[str, int]:
        """Ids by `system:event`. Only the systems that match are read."""
        found = {}
        for system in _matching(self.systems, system_glob):
            for event in _matching(self.events(system), event_glob):
                name = f"{system}:{event}"
                if name not in self._ids:
                    self._ids[name] = self._reader.value(f"{self._folder}/{system}/{event}/id", parse_word)
                if (number := self._ids[name]) is not None:
                    found[name] = number
        return found

    def _is_mounted(self, folder: str) -> bool:
        try:
            return bool(self._reader.files.names(folder))
        except OSError as error:
            self.closed[folder] = error
            return False

    def _folders(self, path: str) -> list[str]:
        return sorted(name for name in self._reader.names(path) if self._reader.files.is_dir(f"{path}/{name}"))


def _matching(names: list[str], glob: str) -> list[str]:
    return [glob] if glob in names else [name for name in names if fnmatchcase(name.lower(), glob.lower())]
