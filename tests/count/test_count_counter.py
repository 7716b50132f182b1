"""machine.count() on a scripted kernel."""

import concurrent.futures
import contextlib
import gc
import itertools
import os
import sys
import threading
import tracemalloc

import pytest
from scripted_kernel import ScriptedKernel
from support import running_on

from pmuscan import CountError, scan


@pytest.fixture
def kernel():
    scripted = ScriptedKernel("preset:intel-server")
    with running_on(scripted):
        yield scripted
        gc.collect()
        assert not scripted.files, "a counter that is dropped gives its descriptors back"


def count(kernel, *specs, **options):
    return kernel.machine.count(*specs, assume_live=True, **options)


def values(report):
    return [row.value for row in report.counts]


def test_blocks_add_up_and_nothing_outside_them_counts(kernel):
    counter = count(kernel, "{instructions,cycles}:u", "user_time", metrics=["std.ipc"])
    for ms in (10, 30):
        kernel.pass_time(7)
        with counter:
            kernel.pass_time(ms)
    kernel.pass_time(7)
    report = counter.read()
    assert values(report) == [40_000, 40_000, 30_000_000] and report.duration == pytest.approx(0.04)
    assert [(metric.name, metric.value) for metric in report.metrics] == [("std.ipc", 1)]
    counter.close()
    assert not kernel.files


def test_before_any_block_there_is_no_value(kernel):
    (row,) = count(kernel, "cycles").read().counts
    assert (row.value, row.reason) == (None, "nothing has been counted yet")


def test_a_decorated_function_may_recurse_and_raise(kernel):
    counter = count(kernel, "cycles")

    @counter
    def descend(depth):
        """Its own words."""
        try:
            return descend(depth - 1) if depth else 1 / 0
        finally:
            kernel.pass_time(1)

    with pytest.raises(ZeroDivisionError):
        descend(2)
    kernel.pass_time(5)
    assert values(counter.read()) == [3000] and descend.__doc__ == "Its own words."


def test_a_generator_cannot_be_decorated(kernel):
    with pytest.raises(CountError, match="generator"):
        count(kernel, "cycles")(lambda: (yield))


def test_the_overhead_is_an_empty_block_and_is_kept_out_of_the_totals(kernel):
    counter = count(kernel, "cycles")
    kernel.switch_ms = 1
    with counter:
        kernel.pass_time(10)
    assert values(counter.overhead()) == [1000]
    assert values(counter.read()) == values(counter.interval()) == [11_000]


def test_intervals_by_place(kernel):
    with count(kernel, "cycles", cpus="all", per="socket") as counter:
        for ms in (10, 20):
            kernel.pass_time(ms)
            report = counter.interval()
        assert [(row.place, row.value) for row in report.counts] == [("S0", 320_000), ("S1", 320_000)]
        assert report.time == pytest.approx(0.03) and values(counter.read()) == [480_000] * 2


def test_memory_stays_flat_over_intervals(kernel):
    def held_after(intervals):
        for _ in range(intervals):
            kernel.pass_time(1)
            counter.interval()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with count(kernel, "cycles", metrics=["std.ipc"]) as counter:
        tracemalloc.start()
        try:
            first, second = held_after(1100), held_after(500)  # Python 3.10 adds caches after 1,024 calls
        finally:
            tracemalloc.stop()
    assert second - first < 2000


def test_a_thread_that_would_not_be_counted_is_refused(kernel):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        kernel.tasks = {os.getpid(): [os.getpid(), pool.submit(threading.get_native_id).result()]}
        counter = count(kernel, "cycles")
        assert isinstance(pool.submit(counter.__enter__).exception(), CountError)


def test_a_closed_counter_says_so(kernel):
    with count(kernel, "cycles") as counter:
        counter.close()
    counter.close()
    for use in (counter.read, counter.__enter__, counter.overhead, counter.interval):
        with pytest.raises(CountError, match="closed"):
            use()


def test_a_read_that_meets_an_exiting_child_is_repeated(kernel):
    counter, read, failures = count(kernel, "{cycles,instructions}"), kernel.read, [ChildProcessError()] * 2

    def flaky(*args):
        if failures:
            raise failures.pop()
        return read(*args)

    with counter:
        kernel.pass_time(1)
    kernel.read = flaky
    assert values(counter.read()) == [1000, 1000]


def test_refusals_carry_their_errno_and_remedy(kernel):
    kernel.paranoid = 3
    with pytest.raises(CountError) as raised:
        count(kernel, "cycles")
    assert raised.value.errno == "EACCES" and "CAP_PERFMON" in raised.value.remedy
    with pytest.raises(CountError, match="only on the running machine"):
        kernel.machine.count("cycles")


def test_a_list_of_specs_and_bytes_from_perf_are_named_as_the_mistake():
    machine = scan("cpu:skylake")
    with pytest.raises(TypeError, match="an argument of its own, not a list"):
        machine.plan(["cycles", "instructions"])
    with pytest.raises(TypeError, match=r"a str or a pathlib\.Path, not as a bytes"):
        machine.evaluate(b"100,,cycles,1,100.00\n")


def test_regions_nest_and_repeat_and_the_whole_holds_all_blocks(kernel):
    counter = count(kernel, "cycles", "duration_time", metrics=["std.ipc"])
    for _ in range(2):
        with counter.region("outer"):
            kernel.pass_time(1)
            with counter.region("inner"), counter.region("inner"):
                kernel.pass_time(10)
        with counter:
            kernel.pass_time(100)
        kernel.pass_time(7)
    report = counter.read()
    assert [report.value("cycles", place) for place in (None, "outer", "inner")] == [222_000, 22_000, 20_000]
    assert (report.value("duration_time", "inner"), report.value("std.ipc", "inner")) == (20_000_000, 1)


def test_a_region_in_intervals_as_a_decorator_and_beside_places(kernel):
    counter = count(kernel, "cycles", cpus="0,16", per="socket")
    work = counter.region("work")(kernel.pass_time)
    for ms in (10, 20):
        work(ms)
        rows = {row.place: row.value for row in counter.interval().counts}
    assert rows == dict.fromkeys(["S0", "S1", "S0 work", "S1 work"], 20_000)


def test_blocks_may_be_entered_by_hand_or_by_an_exit_stack_and_may_end_in_any_order(kernel):
    counter = count(kernel, "cycles")
    assert hasattr(counter, "__exit__")
    counter.__enter__()
    with contextlib.ExitStack() as stack:
        stack.enter_context(counter.region("a"))
        kernel.pass_time(1)
        counter.__exit__(None, None, None)
        kernel.pass_time(2)
    kernel.pass_time(50)
    assert values(counter.read()) == [3000, 3000]


def test_a_region_beside_another_thread_s_block_is_warned_of(kernel):
    counter = count(kernel, "cycles")
    with counter.region("mine"), concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(counter(kernel.pass_time), 1).result()
    assert "another thread was in a block during mine" in counter.read().warnings[0]


@pytest.mark.parametrize("region", [None, "phase"])
def test_ctrl_c_at_any_step_of_a_block_leaves_the_counter_right(kernel, region):
    """It strikes at each call and return in turn, which is where Python runs a signal's handler."""
    counter = count(kernel, "cycles")
    block = counter.region(region) if region else counter

    def strike(frame, event, argument):
        nonlocal steps
        if event in ("call", "c_return") and not (steps := steps - 1):
            raise KeyboardInterrupt

    for nth in itertools.count(1):
        steps, kept = nth, None
        try:
            sys.setprofile(strike)
            with block:
                pass
            sys.setprofile(None)
        except KeyboardInterrupt as interrupt:
            kept = interrupt  # as a notebook keeps the traceback
        counter.interval()
        kernel.pass_time(5)
        with block:
            kernel.pass_time(1)
        kernel.pass_time(5)
        assert set(values(counter.interval())) == {1000}, f"at step {nth}"
        if steps > 0 and not kept:
            break
    assert nth > 20


def test_top_down_shares_do_not_drift_over_many_blocks(kernel):
    kernel.counters = 12
    shares = {0x8000: 700, 0x8100: 100, 0x8200: 100, 0x8300: 100}
    kernel.rate = lambda attr, cpu: shares.get(attr.config, 1000)
    counter = count(kernel, "slots,topdown-be-bound")
    for _ in range(1000):
        with counter:
            kernel.pass_time(1)
    counter.interval()
    shares |= {0x8000: 0, 0x8300: 800}
    with counter:
        kernel.pass_time(1)
    slots, bound = values(counter.interval())
    assert bound / slots == pytest.approx(0.8, abs=0.005)
