"""What a user asks to have counted, and on whom."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from pmuscan.count.targets import Cpus, RunningTasks, Target
from pmuscan.errors import CountError

if TYPE_CHECKING:
    from pmuscan.machine import Machine


Per = Literal["socket", "core", "cpu"]


class CountRequest(NamedTuple):
    specs: Sequence[str] = ()
    metrics: Sequence[str] = ()
    topdown: int | None = None
    pids: Sequence[int] = ()
    tids: Sequence[int] = ()
    cpus: str | Iterable[int] | None = None
    per: Per | None = None
    assume_live: bool = False

    @property
    def has_target(self) -> bool:
        """Without one, the command is counted, or else the calling thread."""
        return bool(self.pids or self.tids) or self.cpus is not None


def target_of(machine: Machine, request: CountRequest) -> Target:
    """Raises CountError unless the machine is this one and the target exists."""
    root = machine.hardware.root
    if not root.live and not request.assume_live:
        cause = f"events are opened only on the running machine, and the root is {root.label}"
        raise CountError(cause, "drop --root and SYSFS_PATH, or pass --assume-live if that root is this machine")
    if request.per is not None and request.per not in get_args(Per):
        raise CountError(f"per is socket, core or cpu, not {request.per!r}")
    if request.cpus is not None:
        if request.pids or request.tids:
            raise CountError("either CPUs are counted (-a, -C) or tasks (-p, -t), not both")
        return Cpus(machine.hardware, request.cpus)
    if request.per:
        raise CountError(f"rows for each {request.per} need CPUs to be counted, not tasks", "add -a or -C")
    return RunningTasks(request.pids, request.tids) if request.has_target else Target()
