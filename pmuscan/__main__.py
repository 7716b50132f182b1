"""The entry point of the `pmuscan` command and of `python -m pmuscan`."""

import gc
import sys


def start() -> int:
    # A command is over in a moment and makes no cycles to speak of, so collecting only costs time.
    if sys.argv[1:2] != ["serve"]:
        gc.disable()
    from pmuscan.cli.main import main

    status = main()
    gc.freeze()  # spares the collection at exit
    return status


if __name__ == "__main__":
    sys.exit(start())
