"""A command to count. It is forked first and held, so that counting can start exactly at its exec."""

from __future__ import annotations

import errno
import os
import signal
from collections.abc import Collection, Sequence

from pmuscan.count.targets import Target
from pmuscan.errors import PmuscanError
from pmuscan.live import syscall
from pmuscan.live.syscall import Signal, Times

_NOT_RUNNABLE, _NOT_FOUND, _SIGNALLED = 126, 127, 128  # as shells give them


class CommandError(PmuscanError):
    """A command that could not be started."""

    def __init__(self, name: str, number: int) -> None:
        is_absent = number in (errno.ENOENT, errno.ENOTDIR)
        cause = "command not found" if is_absent and "/" not in name else os.strerror(number)
        super().__init__(f"cannot run '{name}': {cause}")
        self.status = _NOT_FOUND if is_absent else _NOT_RUNNABLE


class Workload(Target):
    starts_at_exec = True

    def __init__(self, command: Sequence[str], mask: Collection[int], file_limits: tuple[int, int]) -> None:
        self._name = command[0]
        self._kernel = syscall.kernel
        try:
            self._child = self._kernel.fork(command, mask, file_limits)
        except OSError as error:
            raise CommandError(self._name, error.errno or errno.EAGAIN) from None
        self._is_held = True
        self._was_signalled = False
        self._times = Times()
        self.status: int | None = None

    def tasks(self) -> Sequence[int]:
        return (self._child.pid,)

    def times(self) -> Times:
        if self._is_held or self.status is not None:
            return self._times
        return self._kernel.process_times(self._child.pid) or self._times

    def has_ended(self) -> bool:
        return self._reap(wait=False)

    def release(self) -> None:
        self._is_held = False
        if number := self._kernel.release(self._child, run=True):
            self._reap(wait=True)
            raise CommandError(self._name, number)

    def pass_on(self, received: Signal) -> None:
        """Gives the command a signal that only we got. One that outlives its first signal gets SIGTERM."""
        if self._was_signalled:
            self._kernel.kill(self._child.pid, signal.SIGTERM)
        elif not received.from_terminal:
            self._kernel.kill(self._child.pid, received.number)
        self._was_signalled = True

    def close(self) -> None:
        """A command that was never released does not run. One that still runs is asked to end."""
        if self._is_held:
            self._is_held = False
            self._kernel.release(self._child, run=False)
            self._reap(wait=True)
        elif not self.has_ended():
            self._kernel.kill(self._child.pid, signal.SIGTERM)

    def _reap(self, wait: bool) -> bool:
        if self.status is None and (ended := self._kernel.reap(self._child.pid, wait)):
            code, self._times = ended
            self.status = code if code >= 0 else _SIGNALLED - code
        return self.status is not None
