"""What a user asks to have counted, and on whom."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, get_args

from pmuscan.errors import CountError
from pmuscan.live.places import Per
from pmuscan.live.targets import Cpus, RunningTasks, Target

if TYPE_CHECKING:
    from pmuscan.machine import Machine


class Question(NamedTuple):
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


def target_of(machine: Machine, question: Question) -> Target:
    """Raises CountError unless the machine is this one and the target exists."""
    root = machine.hardware.root
    if not root.live and not question.assume_live:
        cause = f"events are opened only on the running machine, and the root is {root.label}"
        raise CountError(cause, "drop --root and SYSFS_PATH, or pass --assume-live if that root is this machine")
    if question.per is not None and question.per not in get_args(Per):
        raise CountError(f"per is socket, core or cpu, not {question.per!r}")
    if question.cpus is not None:
        if question.pids or question.tids:
            raise CountError("either CPUs are counted (-a, -C) or tasks (-p, -t), not both")
        return Cpus(machine.hardware, question.cpus)
    if question.per:
        raise CountError(f"a task has no one {question.per}", "count CPUs, with -a or -C")
    return RunningTasks(question.pids, question.tids) if question.has_target else Target()
