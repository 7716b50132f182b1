"""Which events fit each kind of PMU at once. The expected answers are from the drivers in Linux 7.3."""

import functools

import pytest
from support import HYBRID, SERVER, event, with_table, write_pmus

import pmuscan
from pmuscan.plan.models import MachineCounters

SPR, SKX, ZEN4, N1 = "cpu:sapphirerapids", "cpu:skylakex", "cpu:amdzen4", "cpu:neoverse-n1"


@functools.cache
def machine(root, watchdog=0, smt=None):
    description = {"extends": root, "sysctl": {"nmi_watchdog": watchdog}}
    if smt is not None:
        description["files"] = {"sys/devices/system/cpu/smt/active": str(smt)}
    return pmuscan.scan(description)


def raw(number, code, pmu="cpu", more=""):
    """Distinct events of one event number."""
    return ",".join(f"{pmu}/event={code:#x},umask=1,cmask={n}{more}/" for n in range(1, number + 1))


def arm(number, more=""):
    return ",".join(f"armv8_pmuv3_0/event={n}{more}/" for n in range(1, number + 1))


def offcore(*values):
    return ",".join(f"cpu/event=0x2a,umask=1,cmask={n},offcore_rsp={value}/" for n, value in enumerate(values))


def reason(found, spec):
    return MachineCounters(found.index).misfit(found.encoder.encode(spec))[0]


@pytest.mark.parametrize(
    ("root", "spec", "expected"),
    [
        (SPR, raw(8, 0xC4) + ",cycles,instructions,ref-cycles,topdown-retiring,topdown-be-bound", ""),
        (SPR, raw(9, 0xC4), "can use only the 8 counters 0-7"),
        (SPR, raw(4, 0xD1) + "," + raw(4, 0xC4), ""),
        (SPR, raw(5, 0xD1), "5 events"),
        (SPR, "topdown.bad_spec_slots,topdown.br_mispredict_slots", "can use only the counter 0"),
        (SPR, "ref-cycles,ref-cycles:u", ""),
        (SKX, "ref-cycles,ref-cycles:u", "only the counter fixed2"),
        (SPR, "cycles,cycles:u,cycles:k", ""),
        (SPR, "topdown-retiring,topdown-retiring", "only one place between them"),
        (SPR, offcore(1, 2, 1, 2), ""),
        (SPR, offcore(1, 2, 3), "3 different values of offcore_rsp, and the PMU holds 2"),
        (SPR, "frontend_retired.l1i_miss,uops_retired.ms", "2 different values of frontend"),
        (SPR, "mem_trans_retired.load_latency_gt_4,mem_trans_retired.load_latency_gt_8", "values of ldlat"),
        (SPR, "LLC-loads,LLC-load-misses,LLC-stores", "values of offcore_rsp"),
        (SPR, raw(8, 0xC4) + ",task-clock,page-faults", ""),
        (SKX, raw(4, 0xC4) + ",cpu_clk_unhalted.thread_any,inst_retired.any", ""),
        (SKX, raw(5, 0xC4), "the 4 counters 0-3"),
        (SKX, "inst_retired.prec_dist,inst_retired.total_cycles_ps", "only the counter 1"),
        (SKX, raw(2, 0xC4, more=",in_tx=1,in_tx_cp=1"), "only the counter 2"),
        ("cpu:haswell", raw(4, 0xC4), ""),
        ("cpu:haswell", raw(1, 0xD1) + "," + raw(1, 0xC4) + ",cycles", ""),
        ("cpu:haswell", raw(1, 0xD1) + "," + raw(2, 0xC4), "while SMT is on"),
        ("cpu:sandybridge", raw(1, 0x48), ""),
        ("cpu:sandybridge", raw(2, 0x48), "only the counter 2"),
        ("cpu:broadwell", raw(1, 0xD1) + "," + raw(3, 0xC4), ""),
        ("cpu:alderlake", raw(8, 0xC4, "cpu_core") + "," + raw(6, 0xC4, "cpu_atom"), ""),
        ("cpu:alderlake", raw(7, 0xC4, "cpu_atom"), "on cpu_atom, 7 events"),
        ("cpu:lunarlake", raw(8, 0xC4, "cpu_atom") + ",cpu_atom/topdown_retiring.all/", ""),
        ("cpu:lunarlake", raw(8, 0xC4, "cpu_atom") + ",cpu_atom/r73/,cpu_atom/r19c/,cpu_atom/r2c2/", ""),
        ("cpu:lunarlake", raw(7, 0xC4, "cpu_atom") + ",cpu_atom/r73/,cpu_atom/r73/u,cpu_atom/r73/k", "10 events"),
        ("cpu:meteorlake", raw(8, 0xC4, "cpu_atom") + ",cpu_atom/r73/", "9 events"),
        (SPR, "cycles:ppp,instructions:ppp,branches:pp", ""),
        (SPR, "cycles:ppp,branches:ppp", "only the counter 0"),
        ("cpu:goldmont", "branches:p,branch-misses", ""),
        ("cpu:goldmont", "branches:p,branch-misses:p", "only the counter 0"),
        ("cpu:goldmont", "r1b7,r1b7/config1=1/", ""),
        ("cpu:goldmont", "r1b7,r1b7/config1=1/,r1b7/config1=2/", "3 different values of offcore_rsp"),
        (ZEN4, raw(6, 0xC2), ""),
        (ZEN4, raw(6, 0xC2) + ",cycles", "the 6 counters 0-5"),
        (ZEN4, raw(2, 0x3) + "," + raw(2, 0xC2), ""),
        (ZEN4, raw(2, 0x3) + "," + raw(3, 0xC2), "the 6 counters 0-5"),
        (N1, arm(6) + ",cycles", ""),
        (N1, arm(7), "(assuming 6 general counters)"),
        (N1, arm(3, ",long=1"), ""),
        (N1, arm(4, ",long=1"), "can use only"),
        ("cpu:power10", "cpu/event=0x100f2/,cpu/event=0x200f2/,cycles,instructions", ""),
        ("cpu:power10", "cpu/event=0x100f2/,cpu/event=0x100f4/", "only the counter 0"),
    ],
)
def test_core_events(root, spec, expected):
    found = reason(machine(root), spec)
    assert expected in found and bool(found) == bool(expected)


@pytest.mark.parametrize(
    ("root", "spec", "is_blocked"),
    [(SKX, raw(4, 0xC4), False), (SKX, raw(4, 0xC4) + ",cycles", True), (ZEN4, raw(6, 0xC2), True)],
)
def test_the_watchdog_takes_a_counter_for_cycles(root, spec, is_blocked):
    assert ("NMI watchdog" in reason(machine(root, watchdog=1), spec)) == is_blocked


def test_an_old_core_has_eight_counters_without_smt_but_not_for_loads():
    assert not reason(machine(SKX, smt=0), raw(8, 0xC4))
    assert "the 4 counters 0-3" in reason(machine(SKX, smt=0), raw(5, 0xD1))
    assert not reason(machine("cpu:haswell", smt=0), raw(4, 0xD1))
    assert reason(machine("cpu:nehalemep", smt=0), raw(5, 0xC4))


@pytest.mark.parametrize("code", ["event=0x79,umask=2", "event=0x9c,umask=1", "event=0xa3,umask=4"])
def test_ivy_bridge_keeps_some_events_on_the_low_counters(code):
    def events(number):
        return ",".join(f"cpu/{code},cmask={n}/" for n in range(1, number + 1))

    assert not reason(machine("cpu:ivybridge", smt=0), f"{events(4)},{raw(4, 0xC4)}")
    assert "the 4 counters 0-3" in reason(machine("cpu:ivybridge", smt=0), events(5))
    assert bool(reason(machine("cpu:haswell", smt=0), events(5))) == ("0xa3" in code)


def test_taken_alone_keeps_the_other_general_counters_empty(tmp_path):
    table = tmp_path / "table.json"
    table.write_text('[{"EventName": "lonely", "EventCode": "0xc4", "Counter": "0,1,2,3", "TakenAlone": "1"}]')
    found = pmuscan.scan(SKX, catalogs=table)
    assert [len(found.plan(spec).groups) for spec in ("lonely,instructions", "lonely,branch-misses")] == [1, 2]
    (warning,) = found.plan("{lonely,branch-misses}").warnings
    assert "the kernel will run it, but by Intel's table lonely must have the general counters alone" in warning


def test_only_the_first_counters_can_be_logged_with_branches():
    def logged(number):
        return ",".join(f"cpu_core/event=0xc4,umask={n},branch_type=counter/" for n in range(number))

    hybrid = pmuscan.scan(HYBRID)
    assert not reason(hybrid, logged(4))
    assert "the 4 counters 0-3" in reason(hybrid, logged(5))


@pytest.mark.parametrize(("code", "share"), [("0x40", 1), ("0x83", 0)])
def test_a_group_that_only_the_table_forbids_is_counted_and_gets_a_warning(tmp_path, code, share):
    entries = [event(name, code, UMask=hex(n), Unit="IIO", Counter="0") for n, name in enumerate("abc", 1)]
    found = with_table(SERVER, tmp_path, [*entries, event("d", Unit="IIO", Counter="0,1,2,3")])
    group = "{uncore_iio_0/a/,uncore_iio_0/b/,uncore_iio_0/c/}"
    plan = found.plan(group)
    assert [planned.share for planned in plan.groups] == [share]
    for warnings in (plan.warnings, found.encode(group)[0].warnings):
        (warning,) = warnings
        assert ("the kernel will run it, but by Intel's table" in warning) == bool(share)
        assert ("only the counter 0," if share else "only the 2 counters 0-1") in warning
    assert len(found.plan(group.strip("{}")).groups) == 3


@pytest.fixture
def uncore(tmp_path):
    formats = {
        "event": "config:0-7", "umask": "config:8-15", "tid_en": "config:19", "cmask": "config:24-31",
        "filter_tid": "config1:0-8", "filter_state": "config1:17-26", "filter_opc0": "config1:41-50",
    }  # fmt: skip
    files = {}
    for number, pmu in enumerate(("uncore_cha_0", "uncore_iio_free_running_0", "ali_drw_1000", "mystery")):
        files |= {f"{pmu}/type": str(20 + number), f"{pmu}/cpumask": "0"}
        files |= {f"{pmu}/format/{name}": bits for name, bits in formats.items()}
    return pmuscan.scan(write_pmus(tmp_path, files), cpuid="GenuineIntel-6-55-4")


def cha(*terms):
    return ",".join(f"uncore_cha_0/{one}/" for one in terms)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (raw(4, 0x50, "uncore_cha_0") + "," + cha("event=0xff"), ""),
        (raw(5, 0x50, "uncore_cha_0"), "the 4 counters 0-3"),
        (cha("event=0x36,umask=0x21", "event=0x36,umask=0x11"), "only the counter 0"),
        (cha("event=0x35,filter_opc0=1", "event=0x36,filter_opc0=1", "event=0x34,filter_state=2"), ""),
        (cha("event=0x35,filter_opc0=1", "event=0x35,filter_opc0=2"), "2 different values of the filter"),
        (cha("event=0x35,filter_opc0=1", "event=0x35"), "2 different values of the filter"),
        (cha("event=0x35,filter_opc0=1", "event=0x50"), ""),
        (cha("event=0x50,tid_en=1,filter_tid=1", "event=0x51,tid_en=1"), "values of filter_tid"),
        (raw(12, 0xFF, "uncore_iio_free_running_0"), ""),
        (raw(5, 1, "mystery"), "(assuming 4 general counters)"),
    ],
)
def test_uncore_events(uncore, spec, expected):
    found = reason(uncore, spec)
    assert expected in found and bool(found) == bool(expected)


def test_a_driver_that_forbids_groups_gets_lone_events_that_all_run(uncore):
    plan = uncore.plan(raw(3, 1, "ali_drw_1000"))
    assert [(len(group.events), group.share) for group in plan.groups] == [(1, 1.0)] * 3


def test_a_verdict_says_whether_it_rests_on_an_assumed_number():
    assert MachineCounters(machine(N1).index).misfit(machine(N1).encode(arm(2))) == ("", True)
    assert MachineCounters(machine(SPR).index).misfit(machine(SPR).encode(raw(2, 0xC4))) == ("", False)


def test_encode_warns_of_a_group_that_does_not_fit_and_of_no_other():
    events = machine(SPR).encode(f"{{{raw(5, 0xD1)}}},{{{raw(4, 0xD1)}}},{raw(5, 0xD2)}")
    assert [any("does not fit on cpu" in text for text in e.warnings) for e in events] == [True] * 5 + [False] * 9
