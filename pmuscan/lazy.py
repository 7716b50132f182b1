"""Public names that are imported on first use, so that a command pays only for what it needs."""

from __future__ import annotations

from collections.abc import Callable


def lazy_names(
    package: dict[str, object], modules: dict[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's __getattr__ and __dir__, from its globals and the names that each of its modules gives."""
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module '{package['__name__']}' has no attribute '{name}'")
        package[name] = getattr(__import__(f"{package['__name__']}.{homes[name]}", fromlist=[name]), name)
        return package[name]

    return find, lambda: sorted({*package, *homes})
