"""Prints the user instructions of an empty `with` block, and of the two bare ioctls. It needs a PMU."""

import ctypes
import os
import sys

import pmuscan
from pmuscan.live.syscall import kernel

ENABLE, DISABLE = 0x2400, 0x2401
TRIES = 9


def bare(machine: pmuscan.Machine) -> int:
    descriptor = kernel.open(bytes(machine.encode("instructions:u")[0].attr._replace(disabled=True)), 0, -1, -1)
    ioctl, totals = ctypes.CDLL(None).ioctl, [0]
    for _ in range(TRIES):
        ioctl(descriptor, ENABLE, 0)
        ioctl(descriptor, DISABLE, 0)
        totals.append(int.from_bytes(os.read(descriptor, 8), sys.byteorder))
    os.close(descriptor)
    return totals[-1] - totals[-2]


def block(machine: pmuscan.Machine) -> tuple[float | None, float | None]:
    counter = machine.count("instructions:u")
    for _ in range(TRIES):
        with counter:
            pass
        last = counter.interval()
    told = counter.overhead()
    counter.close()
    return last.counts[0].value, told.counts[0].value


if __name__ == "__main__":
    here = pmuscan.scan()
    measured, told = block(here)
    print(f"{measured} (overhead() gives {told}; two bare ctypes ioctls cost {bare(here)})")
