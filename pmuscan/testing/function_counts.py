"""What the pytest fixture does: counts a test's function, judges it against a saved run, and sums a session up.

All tests' counts are one report, in which a row's place is its test, so `pmuscan compare` reads the saved file too.
"""

import gc
import io
import os
import platform
import sysconfig
from collections.abc import Callable, Collection, Iterator, Sequence

from pmuscan.count.counter import Counter, Result
from pmuscan.errors import PmuscanError
from pmuscan.report.comparison import compare
from pmuscan.report.comparison_text import failure_text, print_rows
from pmuscan.report.reports import Report, mean_of
from pmuscan.wording import some_of


def steady_environment() -> dict[str, str]:
    """Ours, with the settings under which Python does equal work in every process. The user's own win.

    With Python's usual allocator, the cost of an object depends on its address and on how full its pool is.
    """
    allocator = {"PYTHONMALLOC": "mimalloc"} if sysconfig.get_config_var("WITH_MIMALLOC") else {}
    return {"PYTHONHASHSEED": "0", **allocator, **os.environ}


def count_calls(
    counter: Counter, call: Callable[[], Result], place: str, warmup: int, repeats: int
) -> tuple[Result, Report]:
    """The last call's result, and the mean of the repeats, each less what an empty block counts."""
    runs, was_collecting = [], gc.isenabled()
    gc.disable()  # as timeit does: when a collection falls due depends on the tests that came before
    try:
        for _ in range(warmup + repeats):
            with counter:
                result = call()
            runs.append(counter.interval())
    finally:
        if was_collecting:
            gc.enable()
    overhead = counter.overhead().counts

    def net(run: Report) -> Report:
        counts = (
            count._replace(place=place, value=count.value and max(count.value - (cost.value or 0), 0), parts=())
            for count, cost in zip(run.counts, overhead, strict=True)
        )
        return run._replace(duration=None, counts=tuple(counts))

    python = f"{platform.python_implementation()} {platform.python_version()}"  # its counts change with each release
    if allocator := os.environ.get("PYTHONMALLOC"):
        python += f" with {allocator}"
    return result, mean_of([net(run) for run in runs[warmup:]])._replace(durations=(), target=python)


def gate_failures(saved: Report, report: Report, gates: Sequence[tuple[str, float]]) -> Iterator[str]:
    """Why one test's counts do not pass. A gate that cannot be judged is not passed."""
    before = _at_places(saved, {count.place for count in report.counts})
    if not before.counts:
        yield "the compared file has no counts of this test, so its gate cannot be judged; save that file anew"
        return
    comparison = compare(before, report)
    for name, percent in gates:
        try:
            yield from (failure_text(row, percent) for row in comparison.above(name, percent))
        except PmuscanError as error:
            yield "; ".join([str(error), *comparison.warnings])


def joined(reports: Sequence[Report]) -> Report:
    return reports[0]._replace(
        counts=tuple(sorted((count for report in reports for count in report.counts), key=lambda one: one.place or "")),
        warnings=tuple(dict.fromkeys(warning for report in reports for warning in report.warnings)),
        runs=max(report.runs for report in reports),
    )


def summary_lines(saved: Report | None, report: Report) -> Iterator[str]:
    """Saved tests that did not run are only named, as choosing some tests is no fault."""
    if saved is None:
        yield from str(report).splitlines()
        return
    places = {count.place for count in report.counts}
    comparison = compare(_at_places(saved, places), report)
    print_rows(comparison.rows, text := io.StringIO())
    yield from text.getvalue().splitlines()
    warnings = list(comparison.warnings)
    if missing := [str(count.place) for count in saved.counts if count.place not in places]:
        warnings.append(f"saved, but not counted this time: {some_of(missing)}")
    if os.environ.get("PYTHONMALLOC") != "mimalloc":
        warnings.append(
            "Python's allocator alone can move a count by several percent from one run to the next; "
            "for a tight gate, use Python 3.13 or newer with PYTHONMALLOC=mimalloc"
        )
    yield from (f"warning: {warning}" for warning in warnings)


def _at_places(report: Report, places: Collection[str | None]) -> Report:
    return report._replace(duration=None, counts=tuple(c for c in report.counts if c.place in places), metrics=())
