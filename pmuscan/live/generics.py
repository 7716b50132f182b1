"""Asks the running kernel whether it has a generic event, by opening it."""

from __future__ import annotations

import errno
import sys

from pmuscan.abi.attr import HARDWARE, Attr

# User space alone needs the least privilege, Apple's cores may want guests excluded, and some PMUs exclude nothing.
_MODES = (
    Attr(HARDWARE, disabled=True, exclude_kernel=True, exclude_hv=True),
    Attr(HARDWARE, disabled=True, exclude_kernel=True, exclude_hv=True, exclude_guest=True),
    Attr(HARDWARE, disabled=True),
)


def try_generic(number: int, config: int) -> int | None:
    """0 if it opens, or the errno that refuses this very event. None if something else is in the way."""
    for mode in _MODES:
        refusal = _errno(mode._replace(type=number, config=config))
        if refusal in (0, errno.ENOENT):
            return refusal
        # These may be for the mode. They are for the event if the same PMU's cycles open in that mode.
        is_vague = refusal in (errno.EINVAL, errno.EOPNOTSUPP, errno.ENXIO)
        if is_vague and not _errno(mode._replace(config=config & ~0xFFFFFFFF)):
            return refusal
    return None


def _errno(attr: Attr) -> int:
    from pmuscan.live import syscall

    try:
        syscall.close(syscall.perf_event_open(bytes(attr._replace(byte_order=sys.byteorder))))
    except OSError as error:
        return error.errno or errno.EIO
    return 0
