"""The drivers' rules: what is warned of, what is repaired, and what must pass in silence."""

import random

import pytest
from support import PROJECT, TREES, run

import pmuscan
from pmuscan.abi.attr import SAMPLE_READ, SAMPLE_TID, attr_of
from pmuscan.spec import rules
from pmuscan.spec.rules import RULES

FIELD = PROJECT / "testdata" / "field"
DEVICES = "sys/bus/event_source/devices"
INTEL, HYBRID, AMD, ARM = "preset:intel-server", "preset:intel-hybrid", "preset:amd-server", "preset:arm-server"
KVM, SKYLAKE, METEOR = TREES / "sapphirerapids-guest", "cpu:skylake", "cpu:meteorlake"
EVENT = {"event": "config:0-7"}


def like(preset, release=None, files=None, **pmus):
    """A preset with changes."""
    files = (files or {}) | ({"proc/sys/kernel/osrelease": release} if release else {})
    return {"extends": preset, "pmus": pmus, "files": files}


def model(name):
    return like(INTEL, cpu={"caps": {"pmu_name": name}, "formats": {"any": "config:21"}})


def uncore(name, **more):
    return like(ARM, **{name: {"cpumask": "0", "formats": EVENT | more}})


def apple(release):
    core = {"formats": EVENT, "events": {"cycles": "event=0x02", "instructions": "event=0x8c"}}
    pmus = {"apple_icestorm_pmu": core | {"cpus": "0-3"}, "apple_firestorm_pmu": core | {"cpus": "4-7"}}
    return {"arch": "aarch64", "cpus": "0-7", "pmus": pmus, "files": {"proc/sys/kernel/osrelease": release}}


def trace(**caps):
    return like(HYBRID, intel_pt={"caps": caps})


LIMITED = like(INTEL) | {"sysctl": {"perf_event_max_sample_rate": 1000, "perf_event_max_stack": 127}}
GUEST = like(INTEL, cpu={"caps": {"max_precise": 0, "branches": 0}})
OLD_IBS = like(AMD, "6.8.0", ibs_op={"formats": {"swfilt": None}})
ZEN3 = like(AMD, cpu={"events": {"branch-brs": "event=0xc4"}})
ZEN6 = like(
    AMD,
    ibs_op={"caps": {"strmst": 1}, "formats": {"ldlat": "config1:0-11"}},
    ibs_fetch={"caps": {"fetchlat": 1}, "formats": {"fetchlat": "config1:0-10"}},
)
BRBE = like(ARM, armv8_pmuv3_0={"caps": {"branches": 32, "threshold_max": 255}})
RECORDER, LOGGED = "cpu_core/cycles,period=999,branch_type=any/", "cpu_core/branch-misses,branch_type=counter/"

REFUSED = [
    (INTEL, "{cycles,instructions:D}", "only a group's leader"),
    (INTEL, "{cycles/inherit/,instructions}", "agree on inherit"),
    (HYBRID, "cpu_core/cycles,aux-sample-size=4096/", "a trace PMU leads"),
    (HYBRID, "{intel_pt//,cpu_core/cycles,period=999,aux-output,aux-sample-size=64/p}", "goes with neither"),
    (HYBRID, "cpu_core/cycles,aux-action=start-paused/", "can be paused"),
    (like(INTEL, "6.11.0"), "cycles/inherit/S", "S does not go with inherit"),
    (HYBRID, "{intel_pt//,cycles}", "cannot span core PMUs"),
    (LIMITED, "cycles/freq=1001/", "perf_event_max_sample_rate=1000"),
    (LIMITED, "cycles/call-graph=fp,max-stack=128/", "perf_event_max_stack=127"),
    (like(INTEL, "6.2.0"), "cycles/config3=1/", "no config3"),
    (like(INTEL, "6.18.9"), "cycles/config4=1/", "no config4"),
    (INTEL, "cs/branch_type=any/", "records no branches"),
    (INTEL, "1:12", "end at 11"),
    (INTEL, "mem:0xffffffff81000000:w:u", "the kernel's"),
    (INTEL, "mem:0x1000:rx", "x together with r or w"),
    (INTEL, "mem:0x1000:r", "reads alone"),
    (INTEL, "mem:0x1000/16:w", "that length"),
    (INTEL, "mem:0x1000/4:x", "that length"),
    (INTEL, "mem:0x1002/4:w", "not aligned"),
    (ARM, "mem:0x1004/8:w", "not aligned"),
    (INTEL, "power/energy-pkg/u", "cannot filter by mode"),
    (INTEL, "msr/tsc/H", "cannot filter by mode"),
    (AMD, "amd_l3/event=4,freq=99/", "cannot sample"),
    (AMD, "{cycles/period=4096/p,rc1/period=4096/p}", "only one event of ibs_op"),
    (uncore("arm_dmc620_10008c000"), "{arm_dmc620/event=1/,arm_dmc620/event=2/}", "only one event"),
    (HYBRID, "intel_pt/config=0x4/", "bits that the driver does not know"),
    (HYBRID, "uncore_imc_free_running_0/event=1,umask=0x10/", "free-running"),
    (HYBRID, "uncore_imc_free_running_0/event=0xff,umask=0xf/", "free-running"),
    (ARM, "arm_cmn/type=0x7770,eventid=1/", "eventid is 0 or 2"),
    (uncore("dwc_rootport_0", type="config:16-19"), "dwc_rootport/type=2/", "lane events"),
    (GUEST, "cycles/period=1000/p", "max_precise=0"),
    (GUEST, "cycles/period=1000,branch_type=any/", "no branch records"),
    (INTEL, "cycles/period=1000,branch_type=counter/", "no branch counters"),
    (HYBRID, "cpu_core/event=0xc4,cmask=1,branch_type=counter/", "only event and umask"),
    (HYBRID, "cpu_core/branches,period=999,branch_type=counter/", "whose leader records branches"),
    (HYBRID, f"{{cpu_core/cycles,period=999/,{LOGGED}}}", "whose leader records branches"),
    (HYBRID, f"{{cpu_core/cycles,branch_type=any/,{LOGGED}}}:S", "whose leader records branches"),
    (HYBRID, f"{{cpu_core/cycles,period=999,branch_type=stack/,{LOGGED}}}", "records call stacks"),
    (HYBRID, f"{{{RECORDER},cpu_core/r300,branch_type=counter/}}", "only the first general counters"),
    (model("ivybridge"), "cycles/period=999,branch_type=stack/", "no call stacks"),
    (INTEL, "cycles/period=999,branch_type='stack|cond'/", "no other kind of branch"),
    (model("sandybridge"), "cycles/period=999,branch_type=cond/pp", "records of all branches"),
    (model("sandybridge"), "cycles/period=999,branch_type='any|u'/pp", "records of all branches"),
    (SKYLAKE, "cpu_clk_unhalted.thread_any/period=999/p", "PEBS on this core"),
    (SKYLAKE, "lsd.cycles_ok/period=999/p", "PEBS on this core"),
    ("cpu:haswell", "cpu/event=0xd1,umask=1,cmask=1,period=999/p", "PEBS on this core"),
    ("cpu:nehalemep", "cache-misses/period=999/p", "PEBS on this core"),
    ("cpu:goldmont", "cpu/event=0xc4,inv,cmask=1,period=999/p", "PEBS on this core"),
    (METEOR, "cpu_core/mem-loads,period=999/ppp", "can do ppp"),
    (INTEL, "inst_retired.nop/period=999/ppp", "can do ppp"),
    (INTEL, "slots/period=999/ppp", "can do ppp"),
    (HYBRID, "cpu_core/uops_executed.thread,period=999/ppp", "can do ppp"),
    (HYBRID, "cpu_atom/r300,period=999/ppp", "can do ppp"),
    (KVM, "cpu/event=0x3c,any=1/", "other thread"),
    (KVM, "cpu/instructions,any=1/u", "other thread"),
    (KVM, "topdown.slots", "such as topdown.slots_p"),
    (KVM, "r400", "such as topdown.slots_p"),
    ("cpu:snowridgex", "cpu/event=0xb7,umask=1,offcore_rsp=0x2000/", "the bits 0x2000 of config1"),
    (HYBRID, "cpu_core/event=0xad,umask=0x40,frontend=0x10/", "the bits 0x10 of config1"),
    (INTEL, "cpu/event=0x2a,umask=1,offcore_rsp=0x4000000001/", "the bits 0x4000000000 of config1"),
    (INTEL, "instructions/period=127/ppp", "shortest period for this event is 128"),
    (model("haswell"), "cycles/period=31/", "is 32"),
    (like(INTEL, "6.1.150", cpu={"caps": {"pmu_name": "haswell"}}), "r1c0/period=127/", "is 128"),
    (model("broadwell"), "cpu/event=0xc0,umask=1,period=127/", "is 128"),
    (INTEL, "branches/period=1/", "BTS"),
    (HYBRID, "{intel_pt//,cpu_core/cycles,aux-output/}", "needs a precise event"),
    (INTEL, "cycles-t/period=1000/p", "neither p nor any"),
    (INTEL, "cycles-ct/period=0x7ffffffe/", "0x7fffffff"),
    (HYBRID, "cpu_atom/instructions,acr_mask=1,freq=99/", "not a frequency"),
    (HYBRID, "cpu_atom/instructions,acr_mask=1,period=999/ppp", "write pp"),
    (INTEL, "slots/cmask=1/", "no filter"),
    (INTEL, "topdown-retiring/period=1000/", "cannot sample"),
    (INTEL, "{slots/period=1000/,topdown-retiring}", "slots cannot sample"),
    (AMD, "instructions/period=4096/p", "only cycles, r76 and rc1"),
    (AMD, "cycles/period=4096/ppp", "at most pp"),
    (AMD, "cycles/period=4096,branch_type=stack/", "no call stack"),
    (ZEN3, "cycles/period=4096,branch_type=any/", "only for branch-brs"),
    (AMD, "ibs_op/period=143/", "is 144"),
    (AMD, "ibs_op/config=0x100,period=4096/", "already hold a period"),
    (AMD, "ibs_op/period=100000/u", "write ibs_op/swfilt=1/"),
    (AMD, "rc1/period=100000/pu", "write ibs_op/cnt_ctl=1,swfilt=1/"),
    (OLD_IBS, "ibs_op/period=100000/u", "drop u, k and h"),
    (AMD, "cycles/period=100000/pH", "drop G, H and I"),
    *((ZEN6, f"ibs_op/period=4096,ldlat={value}/", "from 128 to 2048") for value in (127, 2049)),
    *((ZEN6, f"ibs_fetch/period=4096,fetchlat={value}/", "from 128 to 1920") for value in (127, 1921)),
    (AMD, "ibs_fetch/period=15/", "is 16"),
    (ZEN3, "cpu/branch-brs,period=16,branch_type=any/", "above 16"),
    (model("nehalem"), "cycles/period=31/", "is 32"),
    (trace(psb_cyc=0), "intel_pt/cyc/", "lacks cyc"),
    (trace(mtc=0), "intel_pt/mtc/", "lacks mtc"),
    (trace(ptwrite=0), "intel_pt/ptw/", "lacks ptw"),
    (trace(tnt_disable=0), "intel_pt/notnt/", "lacks notnt"),
    (HYBRID, "intel_pt/pwr_evt/", "lacks pwr_evt"),
    (HYBRID, "intel_pt/event/", "lacks event"),
    (HYBRID, "intel_pt/psb_period=6/", "offers 0, 1, 2, 3, 4, 5"),
    (HYBRID, "intel_pt/cyc,cyc_thresh=6/", "cyc_thresh=6"),
    (HYBRID, "intel_pt/mtc_period=5/", "offers 0, 3, 6, 9"),
    (HYBRID, "intel_pt/fup_on_ptw/", "add ptw"),
    (HYBRID, "intel_pt/pt=0/", "needs pt=1"),
    (like(HYBRID, cpu_core={"caps": {"pmu_name": "broadwell"}}), "intel_pt/branch=0/", "Broadwell"),
    (FIELD / "big-little-linux-6.1.yaml", "ref-cycles", "cannot name its PMU"),
    (ARM, "cycles:I", "idle time"),
    (ARM, "inst_retired/threshold=2/", "threshold_max=0"),
    (BRBE, "inst_retired/threshold=256/", "threshold_max=255"),
    (ARM, "cycles/period=1000,branch_type=any/", "BRBE"),
    (BRBE, "cycles/period=1000,branch_type=any/G", "only guests"),
    (apple("6.8.0"), "instructions:G", "in guests"),
    (ARM, "arm_spe/freq=99/", "not a frequency"),
    (ARM, "arm_spe/event_filter=0x3/", "event bits 0x1"),
]
ONLY_WITH_A_PERIOD = [(INTEL, "cycles:pp"), (HYBRID, "instructions:P"), (AMD, "cycles:p"), (AMD, "ibs_fetch//")]
ACCEPTED = [
    *(
        (AMD, f"{event}/period=100000/{p}")
        for event in ("cycles", "cpu-cycles", "r76", "rc1")
        for p in ("p", "pp", "P")
    ),
    (AMD, "ibs_op/period=100001,swfilt/u"),
    (AMD, "ibs_op/config=0x100/"),
    (AMD, "instructions:P"),
    ("cpu:amdzen5", "ibs_op/period=4096,ldlat=128/"),
    ("cpu:amdzen6", "cycles/period=4096/pu"),
    (AMD, "cycles/period=100000/Pu"),
    (OLD_IBS, "ibs_op/period=16/"),
    (ZEN3, "cpu/branch-brs,period=17,branch_type=any/"),
    (ZEN6, "ibs_op/period=4096,ldlat=128/u"),
    (INTEL, "cas_count_read:p"),
    (INTEL, "cycles/period=1000/ppp"),
    (INTEL, "cycles/freq=99/pp"),
    (INTEL, "instructions/period=127/P"),
    (INTEL, "cycles-t:P"),
    (INTEL, "branches/period=1/u"),
    (INTEL, "slots/period=1000/"),
    (INTEL, "{slots,cycles/period=1000/,topdown-retiring}:S"),
    (INTEL, "{cycles,instructions}:De"),
    (INTEL, "mem:0x1000:x,mem:0x1008/8:w"),
    (GUEST, "cycles:P"),
    (LIMITED, "cycles/freq=1000,max-stack=128/"),
    (like(INTEL, i915={"cpumask": "0", "formats": EVENT}), "i915/event=1/u"),
    (HYBRID, "cpu_core/slots,metrics_clear/"),
    (HYBRID, "intel_pt/cyc,cyc_thresh=5,mtc_period=9,ptw,fup_on_ptw,branch=0/u"),
    (HYBRID, "{intel_pt/aux-action=start-paused/,cpu_core/cycles,aux-action=resume/}"),
    (ARM, "cycles:ppp,cycles:P,cycles:G,inst_retired/long/,mem:0x1004/4:r"),
    (ARM, "arm_spe/event_filter=0x2,period=1/u,arm_spe//"),
    (BRBE, "inst_retired/threshold=255,period=1000,branch_type=any/"),
    (apple("6.15.0"), "instructions:G"),
    ("cpu:amdzen4", "cycles/period=100000/p"),
    # Just inside the bounds that REFUSED is just outside
    (ZEN6, "ibs_op/period=4096,ldlat=2048/,ibs_fetch/period=4096,fetchlat=128/,ibs_fetch/period=4096,fetchlat=1920/"),
    (AMD, "ibs_op/period=144/,ibs_fetch/period=16/"),
    (OLD_IBS, "cycles/period=100016/p"),
    (HYBRID, f"{{{RECORDER},{LOGGED}}}:S,cpu_core/branches,period=999,branch_type='any|counter'/"),
    (model("haswell"), "cycles/period=999,branch_type='stack|u'/,cycles/period=999,branch_type=cond/pp"),
    (model("sandybridge"), "cycles/period=999,branch_type=cond/p,cycles/period=999,branch_type='any|u'/upp"),
    (SKYLAKE, "cycles/period=999/ppp,r108000c0/period=999/pp,cache-misses/period=999/p"),
    (SKYLAKE, "cpu_clk_unhalted.thread_any"),
    ("cpu:ivybridge", "cpu/event=0xd1,umask=1,cmask=1,period=999/p"),
    ("cpu:nehalemep", "cycles/period=999/pp,branches/period=999/p"),
    ("cpu:goldmontplus", "cpu/event=0xc4,inv,cmask=1,period=999/ppp"),
    ("cpu:icelake", "lsd.cycles_ok/period=999/ppp,mem-loads/period=999/ppp"),
    (METEOR, "cpu_core/mem-loads,period=999/pp,mem-stores/period=999/ppp,cpu_atom/mem-loads,period=999/ppp"),
    ("cpu:alderlaken", "r300/period=999/ppp"),
    (KVM, "topdown.slots_p,r300,cpu/instructions,any=0/"),
    (HYBRID, "cpu_core/event=0xad,umask=0x40,frontend=0xf/"),
    (LIMITED, "cycles/call-graph=fp,max-stack=127/"),
    (like(INTEL, "6.12.0"), "cycles/inherit/S"),
    (like(INTEL, "6.3.0"), "cycles/config3=1/"),
    (like(INTEL, "6.19.0"), "cycles/config4=1/"),
    (INTEL, "1:11,mem:0xfeffffff81000000:w:u,mem:0x1004/4:w,mem:0x1000/8:x,mem:0x1000:rw"),
    (INTEL, "{cycles/inherit/,instructions/inherit/}"),
    (INTEL, "instructions/period=128/ppp,instructions/period=127/pp,branches/period=2/"),
    (INTEL, "cycles-ct/period=0x7fffffff/,cycles-t/period=1000/"),
    (INTEL, "cpu/event=0x2a,umask=1,offcore_rsp=0x3fffffffff/"),
    (model("haswell"), "cycles/period=32/,r1c0/period=128/"),
    (model("nehalem"), "cycles/period=32/"),
    (model("broadwell"), "r1c0/period=128/,cycles/period=2/"),
    (HYBRID, "uncore_imc_free_running_0/event=0xff,umask=0x10/"),
    (HYBRID, "cpu_atom/instructions,acr_mask=1,period=999/pp"),
    (HYBRID, "{intel_pt//,cpu_core/cycles,period=999,aux-output/p},intel_pt/psb_period=5/"),
    (ARM, "arm_cmn/type=0x7770,eventid=0/,arm_cmn/type=0x7770,eventid=2/"),
    (uncore("dwc_rootport_0", type="config:16-19"), "dwc_rootport/type=1/"),
    (uncore("arm_dmc620_10008c000"), "{arm_dmc620/event=1/,cs}"),
]


def scan(root):
    """A description, trusted as if a kernel had written it."""
    machine = pmuscan.scan(root)
    machine.hardware.origin = "model" if machine.hardware.origin == "model" else "kernel"
    return machine


@pytest.mark.parametrize(("root", "spec", "words"), REFUSED)
def test_what_a_driver_refuses(root, spec, words):
    events = scan(root).encode(spec)
    warnings = [warning for event in events for warning in event.warnings if words in warning]
    assert warnings and warnings[0].startswith("the kernel will refuse")
    assert any(event.support.status == "unsupported" and event.support.reason in event.warnings for event in events)


@pytest.mark.parametrize(("root", "spec"), ONLY_WITH_A_PERIOD)
def test_what_opens_only_with_a_period(root, spec):
    for event in scan(root).encode(spec):
        (warning,) = event.warnings
        assert "only with a period" in warning
        assert event.needs_period and event.support.status == "supported"


@pytest.mark.parametrize(("root", "spec"), ACCEPTED)
def test_what_a_driver_accepts_has_no_warning(root, spec):
    assert [(event.warnings, event.needs_period) for event in scan(root).encode(spec) if event.warnings] == []


def test_each_rule_has_a_source_and_a_case(monkeypatch):
    broken = set()

    def watched(at, rule):
        def test(call):
            if detail := rule.test(call):
                broken.add(at)
            return detail

        return rule._replace(test=test)

    monkeypatch.setattr(rules, "RULES", [watched(at, rule) for at, rule in enumerate(RULES)])
    monkeypatch.setattr(rules, "_rules_of", rules._rules_of.__wrapped__)
    for root, spec, *_ in (*REFUSED, *ONLY_WITH_A_PERIOD, (INTEL, "cycles/inherit/S"), (OLD_IBS, "ibs_op/period=17/")):
        scan(root).encode(spec)
    assert [rule.problem for at, rule in enumerate(RULES) if at not in broken] == []
    assert all(rule.source.startswith(("kernel/", "arch/", "drivers/")) for rule in RULES)


@pytest.mark.parametrize(
    ("root", "spec", "level"),
    [
        (AMD, "cycles:P", 2), (AMD, "r76:P", 2), (AMD, "rc1:P", 2), (AMD, "branches:P", 0), (INTEL, "cycles:P", 3),
        (INTEL, "cycles/period=127/P", 2), (INTEL, "topdown-retiring:P", 0), (ARM, "cycles:P", 0),
        (AMD, "cycles:Pu", 0), (AMD, "cycles:PH", 0), (AMD, "cycles/period=128/P", 0), (ZEN6, "cycles:Pu", 2),
        (METEOR, "cpu_core/mem-loads/P", 2), (METEOR, "cpu_atom/mem-loads/P", 3), (INTEL, "instructions:P", 3),
        (INTEL, "inst_retired.prec_dist:P", 2), (SKYLAKE, "topdown-total-slots:P", 0), (KVM, "cycles:P", 0),
        (OLD_IBS, "cycles/period=100003/P", 2), (model("sandybridge"), "cycles/branch_type=cond/P", 1),
        (HYBRID, f"{{{RECORDER},{LOGGED}}}:P", 3),
    ],
)  # fmt: skip
def test_the_most_precise_level(root, spec, level):
    assert scan(root).encode(spec)[-1].attr.precise_ip == level


def test_the_group_in_the_warning_of_a_lone_branch_counter_works():
    machine = scan(HYBRID)
    (warning,) = machine.encode("cpu_atom/branches,period=999,branch_type=counter/")[0].warnings
    events = machine.encode(warning.partition("; write ")[2])
    assert [(event.pmu.name, event.group, event.warnings) for event in events] == [("cpu_atom", 0, ())] * 2


@pytest.mark.parametrize(
    ("release", "status"), [("6.1.0", "unverified"), ("6.14.9", "unverified"), ("6.15.0", "supported")]
)
def test_where_a_stable_update_may_have_lifted_a_rule_the_event_is_unverified(release, status):
    (event,) = scan(like(AMD, release)).encode("ibs_op/period=100003/")
    assert event.support.status == status
    assert ["write period=100016" in warning for warning in event.warnings] == [True] * (status == "unverified")


def test_the_listing_and_encode_agree_on_what_a_guest_lacks():
    machine = pmuscan.scan(KVM, cpuid="GenuineIntel-6-55-7")
    (info,) = machine.events("cpu_clk_unhalted.thread_an[y]")
    for spec in (info.name, f"{info.name}:u"):
        (event,) = machine.encode(spec)
        assert event.support == info.support and event.warnings == (info.support.reason,)
    assert {info.name: info.support.status for info in pmuscan.scan(KVM).events("topdown.slots*")} == {
        "topdown.slots": "unsupported",
        "topdown.slots_p": "supported",
    }


def codes(root, spec):
    events = pmuscan.scan(root).encode(spec)
    assert not any(event.warnings for event in events)
    return [(event.attr.type, event.attr.config) for event in events]


def test_before_linux_6_6_a_generic_event_is_each_arm_cores_own():
    old = FIELD / "big-little-linux-6.1.yaml"
    assert codes(old, "cycles") == codes(old, "cycles:u") == [(7, 0x11), (8, 0x11)]
    assert codes(old, "{instructions,node-loads}") == [(7, 0x08), (7, 0x60), (8, 0x08), (8, 0x60)]
    assert codes({"extends": str(old), "sysctl": {"osrelease": "6.6.0"}}, "cycles") == [(0, 7 << 32), (0, 8 << 32)]
    assert codes(like(ARM, "6.1.0"), "cycles") == [(0, 0)]
    assert [config for _, config in codes(like("preset:arm-big-little", "6.1.0"), "branches")] == [0x21, 0x21]


def test_before_linux_6_15_apples_cores_exclude_guests():
    assert [event.attr.exclude_guest for event in scan(apple("6.14.2")).encode("instructions")] == [True, True]
    assert [event.attr.exclude_guest for event in scan(apple("6.15.0")).encode("instructions")] == [False, False]
    assert [config for _, config in codes(apple("6.5.0"), "cpu-cycles")] == [0x02, 0x02]


def test_an_inherited_event_that_samples_its_count_gets_the_thread():
    (event,) = scan(INTEL).encode("cycles/inherit/S")
    assert (event.attr.sample_type, event.warnings) == (SAMPLE_READ | SAMPLE_TID, ())


def test_a_dsu_takes_only_its_own_cpus():
    dsus = {f"arm_dsu_{n}": {"cpumask": str(2 * n), "formats": EVENT} for n in (0, 1)}
    files = {f"{DEVICES}/arm_dsu_0/associated_cpus": "0-1", f"{DEVICES}/arm_dsu_1/associated_cpus": "2-3"}
    machine = pmuscan.scan(like(ARM, files=files, **dsus))
    assert [(event.pmu.name, event.cpus) for event in machine.encode("arm_dsu/event=1,cpu=3/")] == [("arm_dsu_1", (3,))]
    with pytest.raises(pmuscan.SpecError, match="only on the CPUs 0-1"):
        machine.encode("arm_dsu_0/event=1,cpu=3/")


@pytest.mark.parametrize(("name", "status"), [("amd_umc_0", "unsupported"), ("hisi_sccl1_ddrc0", "unverified")])
def test_an_instance_of_one_socket_warns_of_a_cpu_in_another(name, status):
    machine = scan(like(AMD, **{name: {"cpumask": "0", "formats": EVENT}}))
    far = machine.pmus["amd_df"].cpus[-1]
    (event,) = machine.encode(f"{name}/event=1,cpu={far}/")
    assert event.support.status == status
    assert [f"is not on the socket of CPU {far}; write cpu=0" in warning for warning in event.warnings] == [True]
    assert not any(event.warnings for event in machine.encode(f"{name}/event=1,cpu=1/,amd_df/event=1,cpu={far + 1}/"))


def test_a_sink_goes_into_the_attr():
    etm = {"formats": {"sinkid": "config2:0-31"}}
    machine = pmuscan.scan(like(ARM, files={f"{DEVICES}/cs_etm/sinks/tmc_etr0": "0x00000000058ca323"}, cs_etm=etm))
    assert [(event.attr.config2, event.warnings) for event in machine.encode("cs_etm/@tmc_etr0/")] == [(0x58CA323, ())]
    assert "did you mean tmc_etr0?" in machine.encode("cs_etm/@tmc_etr1/")[0].warnings[0]
    assert "takes a sink" in machine.encode("cycles/@tmc_etr0/")[0].warnings[0]


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        ("{cpu_atom/instructions/,cpu_atom/cycles,period=100000,ratio-to-prev=0.5/}", [(200000, 2), (100000, 3)]),
        ("{cpu_atom/cycles,period=100/,cpu_atom/instructions,ratio-to-prev=2/}", [(100, 2), (200, 3)]),
        ("{cpu_atom/r1/,cpu_atom/r2,period=9/,cpu_atom/r3,ratio-to-prev=1/}", [(0, 0), (9, 4), (9, 6)]),
    ],
)
def test_ratio_to_prev_sets_both_periods_and_masks(spec, wanted):
    events = pmuscan.scan(HYBRID).encode(spec)
    assert [(event.attr.sample_period, event.attr.config2, *event.warnings) for event in events] == wanted


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("cpu_atom/cycles,period=9,ratio-to-prev=1/", "just before it in a group"),
        ("{cpu_core/r1/,cpu_core/r2,period=9,ratio-to-prev=1/}", "no acr_mask"),
        ("{cpu_atom/r1/,cpu_atom/r2,ratio-to-prev=1/}", "needs a period"),
        ("{cpu_atom/r1,period=9/,cpu_atom/r2,ratio-to-prev=1e308/}", "needs a period"),
        ("{cpu_atom/r1,acr_mask=1/,cpu_atom/r2,period=9,ratio-to-prev=1/}", "already"),
        ("{cpu_atom/r1/,cpu_atom/r2,ratio-to-prev=nan/}", "takes a positive number"),
    ],
)
def test_a_ratio_that_cannot_be_used(spec, words):
    assert words in " ".join(run("encode", spec, "--root", HYBRID).err.split())


@pytest.mark.parametrize(("before", "masks"), [(1, [2, 3]), (2, [0, 0, 0])])
def test_a_ratio_needs_a_bit_of_acr_mask_for_its_place_in_the_group(before, masks):
    machine = pmuscan.scan(like(HYBRID, cpu_atom={"formats": {"acr_mask": "config2:0-1"}}))
    events = machine.encode("{" + "cpu_atom/r1/," * before + "cpu_atom/r2,period=9,ratio-to-prev=1/}")
    assert [event.attr.config2 for event in events] == masks
    assert ("too far down" in "".join(events[-1].warnings)) == (not any(masks))


@pytest.mark.parametrize(
    "root",
    [
        *(INTEL, HYBRID, AMD, ARM, KVM, SKYLAKE, "cpu:haswell", "cpu:pantherlake", "cpu:amdzen3"),
        {"extends": SKYLAKE, "hypervisor": True},
        like(ARM, "6.1"),
    ],
)
def test_no_rule_concerns_the_plain_events_that_are_not_held_to_them(root):
    machine, chance = pmuscan.scan(root), random.Random(1)
    events = []
    for pmu in machine.core_pmus * 1000:
        config = chance.choice((0, 0x3C, 0xCD, chance.getrandbits(8))) | chance.choice((4, 0x80, 1)) << 8
        config |= chance.choice((0, chance.getrandbits(48))) << 16
        words = [config, *(chance.choice((0, 0, chance.getrandbits(64))) for _ in range(4))]
        events.append(pmuscan.Event("", pmu, None, attr_of(pmu.type, words, "little")))
    plain = list(filter(machine.encoder.is_plain, events))
    assert len(plain) > 50 and machine.encoder.rules.checked(plain) == plain


def test_a_tables_word_that_the_kernel_lacks_is_warned_of():
    machine = pmuscan.scan(like(ARM, "6.1", armv8_pmuv3_0={"events": {"wide": "event=0x11,config3=1"}}))
    assert "no config3" in machine.encode("wide")[0].warnings[0]
