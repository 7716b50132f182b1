"""Top-down and bandwidth where the usual events are absent: in guests, without privilege, and on older kernels."""

import errno

import pytest
from scripted_kernel import ScriptedKernel
from support import PROJECT, SERVER, TREES, copy_tree, run, write_files

import pmuscan
from pmuscan.metrics.literals import TSC, literal_value

GUEST = TREES / "sapphirerapids-guest"
GRAVITON = PROJECT / "testdata" / "field" / "graviton4-guest.yaml"
SKYLAKE = "GenuineIntel-6-55-7"
LEVEL_1 = ("frontend_bound", "bad_speculation", "backend_bound", "retiring")
GENERAL = {
    "topdown.slots_p": 1000, "idq_uops_not_delivered.core": 220, "int_misc.uop_dropping": 20,
    "topdown.backend_bound_slots": 400, "uops_retired.slots": 300,
}  # fmt: skip
# Alone for half of its time, the thread has 750 of the core's cycles, which are 3,000 slots.
ONE_THREAD = {
    "cpu_clk_unhalted.thread": 1000, "cpu_clk_unhalted.one_thread_active": 5, "cpu_clk_unhalted.ref_xclk": 10,
    "idq_uops_not_delivered.core": 600, "uops_issued.any": 1100, "uops_retired.retire_slots": 900,
    "int_misc.recovery_cycles": 25,
}  # fmt: skip
ARM = {
    "cpu_cycles": 1000, "stall_slot": 4000, "stall_slot_frontend": 1600, "stall_slot_backend": 2400,
    "op_retired": 750, "op_spec": 1000, "br_mis_pred": 10,
}  # fmt: skip


def report_of(machine, counts, **options):
    text = "".join(f"{count}  {name}\n" for name, count in counts.items()) + "2.0 seconds time elapsed\n"
    (report,) = machine.evaluate(text, **(options or {"topdown": 1}))
    return report


def shares(report):
    return [report.value(f"std.{name}") for name in LEVEL_1]


def planned(machine):
    return {event.name for group in machine.plan(topdown=1).groups for event in group.events}


@pytest.mark.parametrize("cpuid", ["GenuineIntel-6-6A-6", "GenuineIntel-6-8F-8", "GenuineIntel-6-AD-1"])
def test_intel_guests_use_the_general_counters_and_a_model_reads_their_counts_too(cpuid):
    for machine in (pmuscan.scan(GUEST, cpuid=cpuid), pmuscan.scan(f"cpu:{cpuid}")):
        assert shares(report_of(machine, GENERAL)) == pytest.approx([20, 10, 40, 30])
    assert "topdown.slots_p" in planned(pmuscan.scan(GUEST, cpuid=cpuid))


@pytest.mark.parametrize(("release", "event"), [("6.10.3", "topdown.slots_p"), ("6.11.0", "topdown-retiring")])
def test_a_guest_s_register_is_believed_only_from_a_kernel_that_would_hide_an_absent_one(tmp_path, release, event):
    pmuscan.scan({"extends": str(SERVER), "hypervisor": True}).write_tree(tmp_path / "tree")
    assert event in planned(pmuscan.scan(write_files(tmp_path / "tree", {"proc/sys/kernel/osrelease": release})))


@pytest.mark.parametrize(("each", "is_broken"), [(1000, True), (313, True), (312, False), (188, False), (187, True)])
def test_a_register_whose_shares_are_far_from_its_slots_gives_no_value(each, is_broken):
    counts = {f"topdown-{name}": each for name in ("retiring", "bad-spec", "fe-bound", "be-bound")}
    report = report_of(pmuscan.scan("cpu:icelakex"), {"slots": 1000, **counts})
    assert shares(report) == ([None] * 4 if is_broken else pytest.approx([25] * 4))
    assert all("register is broken" in row.reason for row in report.metrics) == is_broken


def test_stat_sees_a_broken_register_also_where_no_formula_reads_slots():
    (report,) = ScriptedKernel(SERVER).reports("-M", "std.retiring,std.backend_bound")
    assert ["400% of `slots`" in row["reason"] for row in report["metrics"]] == [True, True]


@pytest.mark.parametrize("root", [{"extends": str(GUEST), "cpus": "0-3", "threads": 2}, "cpu:skylakex"])
def test_without_any_thread_the_shares_are_estimates_and_say_so(root):
    report = report_of(pmuscan.scan(root, cpuid=SKYLAKE), ONE_THREAD)
    assert shares(report) == pytest.approx([20, 10, 40, 30]) and "per-thread estimates" in report.warnings[0]


@pytest.mark.parametrize("is_estimate", [False, True])
def test_the_kernel_s_refusal_of_any_thread_changes_a_vendor_s_formula_too(tmp_path, is_estimate):
    formula = "INT_MISC.RECOVERY_CYCLES_ANY / 2 if #SMT_on else INT_MISC.RECOVERY_CYCLES"
    write_files(tmp_path, {"t.json": [{"MetricName": "mine", "MetricExpr": formula}]})
    kernel = ScriptedKernel("cpu:skylakex", refuse=lambda attr, *_: is_estimate and attr.config >> 21 and errno.EACCES)
    (report,) = kernel.reports("--catalog", tmp_path / "t.json", "-M", "mine")
    assert report["metrics"][0]["value"] == (100_000 if is_estimate else 50_000)
    assert any("per-thread estimates" in warning for warning in report["warnings"]) == is_estimate


def test_an_arm_guest_takes_its_width_from_the_midr():
    machine = pmuscan.scan(GRAVITON)
    assert [metric.support.status for metric in machine.metrics("std_topdown")] == ["unverified"] * 4
    assert planned(machine) == set(ARM) and shares(report_of(machine, ARM)) == pytest.approx([19, 16.5, 27, 37.5])


def test_slot_events_that_a_guest_hides_and_that_read_0_give_no_value(tmp_path):
    pmuscan.scan(GRAVITON).write_tree(tmp_path / "tree")
    (tmp_path / "tree/proc/pmuscan_origin").unlink()  # as if a kernel had written it
    silent = ARM | {"stall_slot": 0, "stall_slot_frontend": 0, "stall_slot_backend": 0}
    for root in (tmp_path / "tree", GRAVITON):
        report = report_of(pmuscan.scan(root), silent)
        assert shares(report) == [None] * 4 and all("read 0" in row.reason for row in report.metrics)


def test_cobalt_100_has_the_erratum_of_an_early_n2():
    early, cobalt, mended = (pmuscan.scan(GRAVITON, cpuid=midr) for midr in ("0x410fd490", "0x6d0fd490", "0x410fd493"))
    fronts = [shares(report_of(machine, ARM))[0] for machine in (early, cobalt, mended)]
    assert fronts == pytest.approx([11, 11, 31])


def test_a_core_with_no_slot_events_shows_its_stalled_cycles_as_that():
    counts = b"1000  cpu_cycles\n100  stall_frontend\n450  stall_backend\n"
    result = run("evaluate", "-", "--topdown", "--root", "cpu:neoverse-n1", stdin=counts)
    assert result.out.split("\n")[1] == "Stalled cycles on armv8_pmuv3_0" and "only stalled cycles" in result.err
    assert "Bottleneck: backend_stalled_cycles (45.0%)" in result.out and "adds up" not in result.err


def bandwidth(machine, counts):
    report = report_of(machine, counts, metrics="std.memory_bandwidth_*")
    return [report.value(f"std.memory_bandwidth_{way}") for way in ("read", "write")]


def test_grace_counts_reads_in_beats_and_writes_in_bytes():
    events = {"cmem_rd_data": "event=0x1a5", "cmem_wr_total_bytes": "event=0x1db"}
    scf = {"cpumask": "0", "formats": {"event": "config:0-32"}, "events": events}
    machine = pmuscan.scan({"extends": str(GRAVITON), "pmus": {f"nvidia_scf_pmu_{n}": scf for n in (0, 1)}})
    counts = {f"nvidia_scf_pmu_{n}/{name}/": 1_000_000 for n in (0, 1) for name in events}
    assert bandwidth(machine, counts) == pytest.approx([32, 1])


def test_zen_4_without_amd_umc_adds_up_the_data_fabric_s_channels():
    fabric = {"cpumask": "0", "formats": {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"}}
    machine = pmuscan.scan({"extends": "cpu:amdzen4", "pmus": {"amd_df": fabric}})
    counts = {
        f"{side}_processor_{way}_data_beats_cs{n}": beats
        for side in ("local", "remote")
        for way, beats in (("read", 1_000_000), ("write", 500_000))
        for n in range(12)
    }
    assert bandwidth(machine, counts) == pytest.approx([768, 384])


@pytest.mark.parametrize(
    ("name", "flags", "rate"),
    [
        ("AMD EPYC", "fpu tsc", 2.4454e9),
        ("Neoverse", "fp asimd", None),
        ("Intel Xeon @ 2.50GHz", "fpu tsc", 2.5e9),
    ],
)
def test_the_tsc_s_rate_is_in_cpuinfo_and_so_in_a_snapshot(tmp_path, name, flags, rate):
    root = copy_tree(SERVER, tmp_path / "tree")
    write_files(root, {"proc/cpuinfo": f"processor: 0\nmodel name: {name}\nflags: {flags}\nbogomips: 4890.80\n"})
    pmuscan.scan(root).write_snapshot(tmp_path / "saved")
    assert literal_value(pmuscan.scan(tmp_path / "saved").hardware, TSC, None) == pytest.approx(rate)
