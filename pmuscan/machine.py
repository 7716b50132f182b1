from __future__ import annotations

import os
from typing import Any

from pmuscan.roots.opening import open_root
from pmuscan.sysfs.hardware import Hardware


class Machine(Hardware):
    pass


def scan(root: str | os.PathLike[str] | None = None, *, cpuid: str | None = None, **_: Any) -> Machine:
    return Machine(open_root(root), cpuid or (os.environ.get("PERF_CPUID") if root is None else None))
