"""perf_event_open(2)."""

from __future__ import annotations

import ctypes
import errno
import os

# By the start of `uname -m`: the call's number for a 64-bit process, and for a 32-bit one.
_NUMBERS = (
    (("x86_64", "i386", "i486", "i586", "i686"), 298, 336),
    (("aarch64", "arm"), 241, 364),
    (("ppc",), 319, 319),
    (("s390",), 331, 331),
    (("riscv", "loongarch"), 241, 241),
)
_FD_CLOEXEC = 1 << 3


def perf_event_open(attr: bytes, pid: int = 0, cpu: int = -1, group: int = -1) -> int:
    """A file descriptor. Raises OSError with the kernel's errno."""
    machine, is_64_bit = os.uname().machine, ctypes.sizeof(ctypes.c_void_p) == 8
    number = next(
        (wide if is_64_bit else narrow for names, wide, narrow in _NUMBERS if machine.startswith(names)), None
    )
    if number is None:
        raise OSError(errno.ENOSYS, f"the system call's number on {machine} is not known")
    call = ctypes.CDLL(None, use_errno=True).syscall
    call.restype = ctypes.c_long
    # On E2BIG the kernel writes its own size into the struct, so it gets a copy.
    buffer = ctypes.create_string_buffer(attr)
    descriptor = call(ctypes.c_long(number), buffer, *map(ctypes.c_long, (pid, cpu, group, _FD_CLOEXEC)))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(descriptor)
