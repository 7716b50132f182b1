"""The entry point of the `pmuscan` command and of `python -m pmuscan`."""

import gc
import os
import sys


def start() -> int:
    is_brief = sys.argv[1:2] in (["list"], ["encode"])
    if is_brief:  # over in a moment, so collecting garbage only costs time
        gc.disable()
    from pmuscan.cli.main import main

    status = main()
    if is_brief and not (sys.gettrace() or sys.getprofile()):  # and so does freeing each object at exit
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    return status


if __name__ == "__main__":
    sys.exit(start())
