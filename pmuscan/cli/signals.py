"""Lets a command clean up when it is told to end."""

import signal
from collections.abc import Callable

_ENDINGS = (signal.SIGTERM, signal.SIGHUP)


class Terminated(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def unwind_on_signal(command: Callable[[], int]) -> int:
    """Runs a command. On SIGTERM or SIGHUP its `finally` blocks run, and then the process dies of that signal."""
    caught = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]  # nohup keeps its effect

    def handle_with(handler: Callable[[int, object], None] | signal.Handlers) -> None:
        for number in caught:
            signal.signal(number, handler)

    def terminate(number: int, frame: object) -> None:
        handle_with(signal.SIG_IGN)  # a second signal must not cut the cleaning short
        raise Terminated(number)

    try:
        handle_with(terminate)
        try:
            return command()
        finally:
            handle_with(signal.SIG_DFL)
    except Terminated as ending:
        signal.signal(ending.number, signal.SIG_DFL)
        signal.raise_signal(ending.number)
        return 128 + ending.number  # the first process of a container cannot be killed so
