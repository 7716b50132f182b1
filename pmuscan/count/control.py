"""`--control`: a pipe through which a program turns counting on and off, by the protocol of perf-stat(1)."""

import contextlib
import os
import re
import select
import stat
from collections.abc import Iterator
from io import FileIO

from pmuscan.errors import CountError
from pmuscan.fileio.files import cause_of

_ACK = b"ack\n\0"  # perf sends the NUL too, and programs read five bytes
_FORMS = "fifo:CTL[,ACK] or fd:N[,M]"


class Control:
    def __init__(self, text: str) -> None:
        kind, _, rest = text.partition(":")
        names = rest.split(",")
        if kind not in ("fifo", "fd") or len(names) > 2 or not all(names):
            raise CountError(f"--control takes {_FORMS}, not '{text}'")
        self._files = [_open(kind, name, mode) for name, mode in zip(names, ("rb", "wb"), strict=False)]
        self.pipe: int | None = self._files[0].fileno()  # None once its writers are gone
        self._unfinished = b""

    def commands(self) -> Iterator[str]:
        """Those that have come in whole, with no waiting. Each is acknowledged once the caller has dealt with it."""
        if self.pipe is None:
            return
        waiting = select.poll()
        waiting.register(self.pipe, select.POLLIN)
        if not waiting.poll(0):
            return
        if not (data := os.read(self.pipe, 4096)):
            self.pipe, data = None, b"\n"
        *lines, self._unfinished = re.split(rb"[\n\0]", self._unfinished + data)
        for line in filter(None, map(bytes.strip, lines)):
            yield line.decode(errors="replace")
            for ack in self._files[1:]:
                with contextlib.suppress(BrokenPipeError):  # nobody waits for it any more
                    ack.write(_ACK)

    def close(self) -> None:
        for file in self._files:
            file.close()


def _open(kind: str, name: str, mode: str) -> FileIO:
    try:
        if kind == "fd":
            if not name.isdecimal() or len(name) > 9:
                raise CountError(f"--control takes {_FORMS}, and '{name}' is no descriptor's number")
            return FileIO(int(name), mode, closefd=False)
        if not stat.S_ISFIFO(os.stat(name).st_mode):
            raise CountError(f"--control: {name} is not a FIFO", "make it with mkfifo")
        # With both ends held, opening does not wait, and the pipe outlasts each of the program's own opens.
        return FileIO(os.open(name, os.O_RDWR | os.O_NONBLOCK), mode)
    except OSError as error:
        remedy = "make it with mkfifo" if kind == "fifo" else "open it first, as with the shell's `exec 9<>FILE`"
        raise CountError(f"--control: {kind} {name}: {cause_of(error)}", remedy) from None
