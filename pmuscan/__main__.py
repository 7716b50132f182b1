"""The entry point of the `pmuscan` command and of `python -m pmuscan`."""

import contextlib
import gc
import os
import sys


def start() -> int:
    is_brief = sys.argv[1:2] in (["list"], ["encode"])
    if is_brief:  # over in a moment, so collecting garbage only costs time
        gc.disable()
    elif sys.argv[1:2] == ["evaluate"]:  # an interval's rows come by the thousand, and hold no cycles
        gc.set_threshold(50_000)
    from pmuscan.cli.main import main
    from pmuscan.terminal import guard_streams

    guard_streams()
    if is_brief:  # these write no output file
        status = main()
    else:
        from pmuscan.cli.signals import unwind_on_signal

        status = unwind_on_signal(main)
    with contextlib.suppress(OSError):  # anything is left only if the command has failed already
        sys.stdout.flush()
    if is_brief and not (sys.gettrace() or sys.getprofile()):  # and so does freeing each object at exit
        sys.stderr.flush()
        os._exit(status)
    return status


if __name__ == "__main__":
    sys.exit(start())
