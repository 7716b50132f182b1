import struct

import pytest
from support import ARM, HYBRID, SERVER, VM, configs, copy_tree, event, run, with_table

import pmuscan
from pmuscan.abi.attr import FLAGS

CHAS = [f"uncore_cha_{n}" for n in (0, 1, 2, 10)]
IMCS = ["uncore_imc_0", "uncore_imc_1"]


def encode(root, spec):
    return pmuscan.scan(root).encode(spec)


@pytest.mark.parametrize(
    ("root", "spec", "wanted"),
    [
        (SERVER, "cycles", [("cpu", 0, 0)]),
        (SERVER, "instructions", [("cpu", 4, 0xC0)]),
        (SERVER, "MEM_Load_Retired.L3_Miss", [("cpu", 4, 0x20D1)]),
        (SERVER, "inst_retired.any", [("cpu", 4, 0xC0)]),
        (SERVER, "L1-dcache-load-misses", [("cpu", 3, 0x10000)]),
        (SERVER, "l1d-write-miss", [("cpu", 3, 0x10100)]),
        (SERVER, "CPU/Event=0xd1, umask=32 ,cmask=2,inv,edge/", [("cpu", 4, 0x28420D1)]),
        (SERVER, "cpu/event=instructions/", [("cpu", 4, 0xC0)]),
        (SERVER, "cpu/r1a8,cmask=1/", [("cpu", 4, 0x10001A8)]),
        (SERVER, "instructions/cmask=3/", [("cpu", 4, 0x30000C0)]),
        (SERVER, "r20d1", [("cpu", 4, 0x20D1)]),
        (SERVER, "4:0x3c", [("cpu", 4, 0x3C)]),
        (SERVER, "cs", [("software", 1, 3)]),
        (SERVER, "software/page-faults/", [("software", 1, 2)]),
        (SERVER, "uncore_cha_0/event=0x35,umask=0xc817fe01/", [("uncore_cha_0", 30, 0xC817FE00000135)]),
        (HYBRID, "cycles", [("cpu_atom", 0, 10 << 32), ("cpu_core", 0, 4 << 32)]),
        (HYBRID, "0:1", [(None, 0, 1)]),
        (HYBRID, "0:0xa00000001", [("cpu_atom", 0, 10 << 32 | 1)]),
        (HYBRID, "cpu_atom/LLC-loads/", [("cpu_atom", 3, 10 << 32 | 2)]),
        (HYBRID, "cpu_core/legacy-hardware-config=4/", [("cpu_core", 0, 4 << 32 | 4)]),
        (HYBRID, "cpu_core/event=0xc4,umask=0x1ff/", [("cpu_core", 4, 0x1000000FFC4)]),
        (HYBRID, "intel_pt//", [("intel_pt", 12, 0x300E601)]),
        (HYBRID, "intel_pt/cyc,mtc=0,psb_period=1/", [("intel_pt", 12, 0x100E403)]),
        (ARM, "hnf_cache_miss", [("arm_cmn_0", 20, 0x10005), ("arm_cmn_1", 21, 0x10005)]),
        (ARM, "arm_dsu/cycles/", [("arm_dsu_0", 15, 0x11)]),
        (ARM, "r11", [(None, 4, 0x11)]),
        (VM, "sched:sched_switch", [("tracepoint", 2, 316)]),
        (VM, "sched:*", [("tracepoint", 2, 316), ("tracepoint", 2, 318)]),
    ],
)
def test_encodings(root, spec, wanted):
    assert [(e.pmu and e.pmu.name, e.attr.type, e.attr.config) for e in encode(root, spec)] == wanted


@pytest.mark.parametrize(
    ("pmu", "wanted"),
    [
        ("uncore_cha", CHAS),
        ("cha", CHAS),
        ("cha_1", ["uncore_cha_1"]),
        ("uncore_cha_[01]", CHAS[:2]),
        ("uncore_i?c_*", IMCS),
        ("uncore_type_6", IMCS),
        ("uncore_type_6_1", IMCS[1:]),
        ("uncore_iio", ["uncore_iio_0"]),
    ],
)
def test_pmu_wildcards(pmu, wanted):
    assert list(configs(pmuscan.scan(SERVER), f"{pmu}/event=1/")) == wanted


def test_a_bare_generic_name_never_reaches_an_uncore_pmu():
    assert [e.pmu.kind for e in encode(ARM, "cycles")] == ["core"] * 3


def test_each_arm_core_takes_its_own_table():
    machine = pmuscan.scan(ARM)
    assert list(configs(machine, "br_cond_mis_pred")) == ["armv8_cortex_a55"]
    assert list(configs(machine, "l1d_cache_lmiss_rd")) == ["armv8_cortex_a78", "armv8_cortex_x1"]


@pytest.mark.parametrize(
    ("modifiers", "wanted"),
    [
        ("u", "exclude_kernel exclude_hv"),
        ("k", "exclude_user exclude_hv"),
        ("h", "exclude_user exclude_kernel"),
        ("uk", "exclude_hv"),
        ("G", "exclude_host"),
        ("H", "exclude_guest"),
        ("GH", ""),
        ("IDe", "pinned exclusive exclude_idle"),
    ],
)
def test_modifiers(modifiers, wanted):
    for spec in (f"cycles:{modifiers}", f"cpu/event=1/{modifiers}", f"{{cycles}}:{modifiers}"):
        (found,) = encode(SERVER, spec)
        assert [flag for flag in FLAGS if getattr(found.attr, flag)] == wanted.split()


def test_group_modifiers_add_to_the_members():
    first, second = encode(SERVER, "{cycles:kp,instructions}:upD")
    assert (first.attr.exclude_user, first.attr.exclude_kernel, first.attr.precise_ip) == (False, False, 2)
    assert (second.attr.exclude_kernel, second.attr.precise_ip) == (True, 1)
    assert (first.attr.pinned, second.attr.pinned) == (True, False)
    assert encode(SERVER, "cycles:P")[0].attr.precise_ip == 3


def test_the_users_term_replaces_the_events_own():
    assert encode(SERVER, "cpu/mem-loads/")[0].attr.config1 == 3
    assert encode(SERVER, "cpu/mem-loads,ldlat=30/")[0].attr.config1 == 30
    assert encode(SERVER, "cpu/ldlat=30,mem-loads/")[0].attr.config1 == 30


def test_a_tables_period_is_reported_but_not_applied():
    (plain,), (given,) = encode(SERVER, "inst_retired.any"), encode(SERVER, "inst_retired.any/period=5,name='a:b'/")
    assert (plain.default_period, plain.attr.sample_period) == (2000003, 0)
    assert (given.name, given.attr.sample_period) == ("a:b", 5)


def test_scale_unit_and_cpus():
    found = encode(SERVER, "cas_count_read")[0]
    assert (found.scale, found.unit, found.cpus) == (6.103515625e-5, "MiB", (0, 4))
    assert encode(SERVER, "task-clock")[0][2:3] == (None,)
    assert [(e.pmu.name, e.cpus) for e in encode(HYBRID, "cycles/cpu=1-2/")] == [("cpu_core", (1, 2))]


def test_sampling_terms_reach_the_attr():
    attr = encode(SERVER, "cycles/freq=99,branch_type=u|counter,overwrite,max-stack=8/")[0].attr
    data = bytes(attr)
    assert struct.unpack_from("<IIQQQ", data) == (0, 112, 0, 99, 1 << 11)
    assert struct.unpack_from("<Q", data, 40) == (1 << 10 | 1 << 27,)
    assert struct.unpack_from("<Q", data, 72) == (1 | 1 << 19,)
    assert struct.unpack_from("<H", data, 108) == (8,)


def test_parameters():
    spec = "arm_cmn_0/watchpoint_up,wp_dev_sel=0,wp_chn_sel=1,wp_grp=0,wp_val=0,wp_mask=0xffffffffffffffff/"
    attr = encode(ARM, spec)[0].attr
    assert (attr.config, attr.config2, len(bytes(attr))) == (0x8000000007770, 2**64 - 1, 72)


@pytest.mark.parametrize(
    ("root", "spec", "wanted"),
    [
        (SERVER, "mem:0x1000", (0x1000, 4, 3)),
        (SERVER, "mem:4096/8:w:u", (0x1000, 8, 2)),
        (SERVER, "mem:0x1000:x", (0x1000, 8, 4)),
        (ARM, "mem:0x1000:x/name=b/", (0x1000, 4, 4)),
    ],
)
def test_breakpoints(root, spec, wanted):
    attr = encode(root, spec)[0].attr
    assert (attr.type, attr.config1, attr.config2, attr.bp_type) == (5, *wanted)


@pytest.mark.parametrize(
    ("root", "spec", "wanted"),
    [
        (SERVER, "{cycles,cs},instructions", "cpu:0 software:0 cpu:None"),
        (HYBRID, "{cycles,instructions}", "cpu_atom:0 cpu_atom:0 cpu_core:1 cpu_core:1"),
        (SERVER, "{cas_count_read,cas_count_write}", "uncore_imc_0:0 uncore_imc_0:0 uncore_imc_1:1 uncore_imc_1:1"),
        (HYBRID, "{intel_pt//,cpu_core/instructions,aux-output,period=9/pp}", "intel_pt:0 cpu_core:0"),
    ],
)
def test_a_group_is_one_for_each_pmu(root, spec, wanted):
    events = encode(root, spec)
    assert " ".join(f"{e.pmu.name}:{e.group}" for e in events) == wanted
    assert not any(e.warnings for e in events)


@pytest.mark.parametrize(
    ("root", "spec", "wanted"),
    [
        (SERVER, "topdown-retiring", "+400:0 8000:0"),
        (SERVER, "cycles,topdown-retiring,topdown-be-bound", "0:None +400:0 8000:0 8300:0"),
        (SERVER, "topdown-retiring,cycles,slots", "400:0 8000:0 0:None"),
        (SERVER, "{topdown-retiring,instructions,slots}", "400:0 8000:0 c0:0"),
        (SERVER, "{topdown-retiring},{topdown-be-bound}", "+400:0 8000:0 +400:1 8300:1"),
        (SERVER, "slots", "400:None"),
        (HYBRID, "cpu_core/topdown-retiring/", "+400:0 8000:0"),
    ],
)
def test_topdown_events_get_their_leader(root, spec, wanted):
    assert " ".join(f"{'+' * e.implied}{e.attr.config:x}:{e.group}" for e in encode(root, spec)) == wanted


def test_the_added_leader_takes_the_filters_and_the_pin():
    leader, member = encode(SERVER, "topdown-retiring:uD")
    assert (leader.attr.exclude_kernel, leader.attr.pinned, member.attr.pinned) == (True, True, False)


@pytest.mark.parametrize(
    ("root", "spec", "warning"),
    [
        (SERVER, "cas_count_read:u", "will refuse exclude_kernel, exclude_hv"),
        (SERVER, "cas_count_read/period=9/", "will refuse sample_period"),
        (SERVER, "{cycles,cas_count_read}", "cannot span PMUs"),
        (SERVER, "{cycles,instructions:D}", "only a group's leader"),
        (SERVER, "cpu/event=1,ldlat=1,offcore_rsp=2/", "shares bits"),
        (SERVER, "cpu/config=0x8000000000000/", "outside every format field"),
        (SERVER, "cycles/percore/", "no part of the attr"),
        (SERVER, "read", "read as the raw code 0xead"),
        (HYBRID, "r1a8", "counts only on cpu_core"),
        (HYBRID, "cpu_*/event=1,frontend=1/", "left out on cpu_atom"),
    ],
)
def test_warnings(root, spec, warning):
    result = run("encode", spec, "--root", root)
    assert result.status == 0 and result.err.count(warning) >= 1


@pytest.mark.parametrize(
    ("root", "spec", "column", "cause"),
    [
        (SERVER, "cpu/event=0x1ff/", 11, "0x1ff is too big; event on cpu takes 0..255 (0xff)"),
        (SERVER, "cpu/config=0x10000000000000000/", 12, "does not fit in 64 bits"),
        (SERVER, "r10000000000000000", 1, "does not fit in 64 bits"),
        (SERVER, "cpu/event=zz/", 11, "expected a number, not 'zz'"),
        (SERVER, "cpu/umask/", 5, "umask needs a value"),
        (SERVER, "cpu/event=1,umaks=1/", 13, "its terms are cmask, edge, event"),
        (SERVER, "cpu/event=1,event=2/", 13, "given twice"),
        (SERVER, "cpu/instructions,cpu-cycles/", 18, "already the event"),
        (SERVER, "cpu/cycles,cmask=1/", 12, "a generic event cannot take cmask"),
        (SERVER, "cpu/instrctions/", 5, "did you mean instructions"),
        (SERVER, "cs,cycels", 4, "did you mean cycles"),
        (SERVER, "uncore_imc_9/event=1/", 1, "no PMU or event 'uncore_imc_9'"),
        (SERVER, "cycles:uz", 9, "unknown modifier 'z'"),
        (SERVER, "cycles:pppp", 11, "ppp"),
        (SERVER, "cycles:uu", 9, "repeated"),
        (SERVER, "cycles:W", 8, "for groups"),
        (SERVER, "cycles/period=1,freq=1/", 17, "exclude each other"),
        (SERVER, "cycles/branch_type=anny/", 20, "did you mean any"),
        (SERVER, "cycles,", 8, "expected an event, but the spec ends"),
        (SERVER, "", 1, "expected an event"),
        (SERVER, "cycles instructions", 8, "expected ',' or the end"),
        (SERVER, "{cycles,instructions", 1, "never closed"),
        (SERVER, "{cycles,{cs}}", 9, "cannot be nested"),
        (SERVER, "cpu/event=0x3c", 4, "no closing '/'"),
        pytest.param(SERVER, "[" * 600 + "//", 1, "limit of 512 characters", id="long"),
        (SERVER, "mem:zz", 5, "expected an address"),
        (SERVER, "duration_time", 1, "perf computes"),
        (SERVER, "sched:sched_switch", 1, "tracefs is not mounted"),
        (HYBRID, "cpu/event=1/", 1, "did you mean cpu_atom, cpu_core"),
        (ARM, "watchpoint_up", 1, "missing parameters: wp_dev_sel, wp_chn_sel, wp_grp, wp_val, wp_mask"),
        (ARM, "arm_cmn_0/watchpoint_up,wp_grp=0,wp_val=?/", 1, "parameters: wp_dev_sel, wp_chn_sel, wp_val, wp_mask;"),
        (ARM, "armv8_cortex/event=1/", 1, "no PMU or event"),
        (VM, "cycles", 1, "no core PMU"),
        (VM, "r1a8", 1, "no core PMU"),
        (VM, "l2_rqsts.miss", 1, "no core PMU"),
        (VM, "sched:sched_swich", 1, "did you mean sched:sched_switch"),
    ],
)
def test_refusals(root, spec, column, cause):
    with pytest.raises(pmuscan.SpecError) as refusal:
        encode(root, spec)
    assert refusal.value.column == column
    assert cause in str(refusal.value)


def test_a_product_number_is_not_an_instance(tmp_path):
    root = copy_tree(VM, tmp_path / "m", {"i915/type": "30", "i915/cpumask": "0", "i915/events/busy": "config=1"})
    with pytest.raises(pmuscan.SpecError) as refusal:
        encode(root, "i/busy/")
    assert refusal.value.kind == "unknown-event"


def test_a_tables_value_is_not_truncated(tmp_path):
    with pytest.raises(pmuscan.SpecError, match=r"wide needs umask=0x100, but umask on cpu takes 0\.\.255"):
        with_table(SERVER, tmp_path, [event("wide", UMask="0x100")]).encode("wide")


@pytest.mark.parametrize(("word", "size"), [("config1", 64), ("config2", 72), ("config3", 136), ("config4", 144)])
def test_the_attr_has_the_smallest_size_that_holds_it(word, size):
    data = bytes(encode(VM, f"msr/{word}=1/")[0].attr)
    assert (len(data), data[4], data[-8:]) == (size, size, b"\1" + bytes(7))


def test_a_big_endian_machine_fills_bit_fields_from_the_top():
    machine = pmuscan.scan({"cpuid": "IBM,3931,704,A01", "pmus": {"cpum_cf": {"formats": {"event": "config:0-63"}}}})
    data = bytes(machine.encode("cpum_cf/event=0x102/up")[0].attr)
    assert struct.unpack_from(">IIQ", data) == (10, 64, 0x102)
    assert data[40:43] == bytes([0b00000110, 0b00000000, 0b10000000])
