"""Supported, unsupported or unverified: from the files, from the kernel, and alike in every command."""

import errno
import pickle

import pytest
from support import DEVICES, PROJECT, SERVER, copy_tree, event, run, running_on, with_table, write_files, write_pmus

import pmuscan
from pmuscan.abi.attr import unpack_attr
from pmuscan.abi.pmunames import fold_names
from pmuscan.live import syscall
from pmuscan.live.trial import try_generic
from pmuscan.resolve.support import Evidence

FIELD = PROJECT / "testdata" / "field"
THREE_CORES = FIELD / "one-pmu-three-cores.yaml"
INTEL, AMD, ARM, TWO_ARMS = "preset:intel-server", "preset:amd-server", "preset:arm-server", "preset:arm-big-little"


def statuses(root, spec, **options):
    return [found.support.status for found in pmuscan.scan(root, **options).encode(spec)]


def arm_tree(folder, *removed, release=None):
    """The Arm server as a folder, without some files of its devices."""
    pmuscan.scan(ARM).write_tree(folder / "tree")
    for name in removed:
        for path in (folder / "tree" / DEVICES).glob(name):
            path.unlink()
    return write_files(folder / "tree", {"proc/sys/kernel/osrelease": release} if release else {})


@pytest.mark.parametrize(
    ("root", "spec", "wanted"),
    [
        (INTEL, "cycles", "supported"),
        (INTEL, "l2_rqsts.miss", "supported"),
        (INTEL, "cs", "supported"),
        (INTEL, "stalled-cycles-backend", "unsupported"),
        (INTEL, "0:7", "unsupported"),
        (INTEL, "l1-dcache-loads", "unverified"),
        (INTEL, "r1234", "unverified"),
        (INTEL, "power/event=2/", "supported"),
        (INTEL, "power/event=1/", "unsupported"),
        (INTEL, "msr/event=5/", "unsupported"),
        (INTEL, "cstate_pkg/c2-residency,event=9/", "unsupported"),
        (AMD, "idle-cycles-frontend", "supported"),
        (AMD, "bus-cycles", "unsupported"),
        ("cpu:amdzen4", "stalled-cycles-backend", "unsupported"),
        (ARM, "branches", "supported"),
        (ARM, "llc-load-misses", "supported"),
        (ARM, "ref-cycles", "unsupported"),
        (ARM, "l1-dcache-stores", "unsupported"),
        (ARM, "r4", "supported"),
        (ARM, "r6", "unsupported"),
        (ARM, "r4024", "unsupported"),
        (ARM, "r1e", "unsupported"),
        (ARM, "r4007", "unverified"),
        (ARM, "sw_incr", "unverified"),
        (ARM, "l1d_cache_rd", "supported"),
        (ARM, "arm_cmn/type=0x200,eventid=1/", "unsupported"),
        ({"extends": INTEL}, "stalled-cycles-backend", "unverified"),
        ({"extends": ARM}, "r6", "unverified"),
        ({"extends": ARM}, "inst_retired", "unverified"),
    ],
)
def test_what_the_files_show(root, spec, wanted):
    (found,) = pmuscan.scan(root).encode(spec)
    assert found.support.status == wanted
    assert found.warnings == ((found.support.reason,) if wanted == "unsupported" else ())


def test_a_tree_without_events_or_a_preset_under_another_id_proves_nothing(tmp_path):
    tree = copy_tree(SERVER, tmp_path / "tree", {"cpu/events": None})
    assert statuses(tree, "stalled-cycles-backend,cycles,l2_rqsts.miss") == ["unverified"] * 3
    assert statuses(INTEL, "stalled-cycles-backend", cpuid="GenuineIntel-6-2A-7") == ["unverified"]


def test_a_snapshot_of_a_description_still_proves_nothing(tmp_path):
    pmuscan.scan(THREE_CORES).write_snapshot(tmp_path / "copy.snapshot")
    assert statuses(tmp_path / "copy.snapshot", "branch-misses") == ["unverified"]


def test_a_common_event_that_the_core_lacks(tmp_path):
    tree = arm_tree(tmp_path, "armv8*/events/l1d_cache", "armv8*/events/br_retired")
    assert statuses(tree, "l1d_cache,cache-references,l1-dcache-loads,branches") == ["unsupported"] * 4
    listed = {row["EventName"]: row for row in run("list", "--json", "--root", tree).json}
    assert listed["l1d_cache"]["Support"] == "unsupported" and "cache-references" not in listed


def test_an_old_driver_names_fewer_common_events(tmp_path):
    assert statuses(arm_tree(tmp_path, release="5.4.0"), "r6,r3f,branches") == ["unsupported", *["unverified"] * 2]


def test_a_core_that_the_device_tree_names_has_more_cache_events(tmp_path):
    tree = arm_tree(tmp_path)
    (tree / DEVICES / "armv8_pmuv3_0").rename(tree / DEVICES / "armv8_cortex_a72")
    assert statuses(tree, "l1-dcache-stores,l1-dcache-prefetches") == ["supported", "unsupported"]


def test_only_the_first_cbox_has_the_fixed_counter():
    box = {"cpumask": "0", "formats": {"event": "config:0-7"}, "events": {"ticks": "event=0xff"}}
    machine = pmuscan.scan({"extends": INTEL, "pmus": {"uncore_cbox_{0..2}": box}})
    assert [found.support.status for found in machine.encode("ticks")] == ["unverified", "unsupported", "unsupported"]
    assert [len(info.pmus) for info in machine.events("ticks", pmu="cbox")] == [1, 2]


def test_the_commands_share_one_reason():
    name = "stalled-cycles-backend"
    encoded, explained = (run(command, name, "--json", "--root", INTEL) for command in ("encode", "explain"))
    (found,) = encoded.json[0]["events"]
    assert (encoded.status, found["config"], found["support"]) == (0, "0x8", "unsupported")
    assert found["warnings"] == [found["support_reason"]] == [explained.json["reason"]]
    assert explained.status == 1 and run("explain", name, "--root", INTEL).out.startswith(f"{name}: no")
    assert run("list", name, "--root", INTEL).status == 1
    (info,) = pmuscan.scan(INTEL).events(name, unsupported=True)
    assert info.support.reason == found["support_reason"]


def test_a_name_is_there_if_one_core_type_has_it():
    assert statuses(TWO_ARMS, "armv8_*/event=6/") == ["supported", "unsupported"]
    assert pmuscan.scan(TWO_ARMS).explain("armv8_*/event=6/").reason == "it resolves on armv8_cortex_a55"
    assert not pmuscan.scan(TWO_ARMS).explain("cycles,ref-cycles").found


class Kernel(syscall.Kernel):
    """Answers each open by a function of the attr."""

    def __init__(self, answer):
        self.answer, self.open_now = answer, 0

    def open(self, attr, *_):
        if number := self.answer(unpack_attr(attr, "little")):
            raise OSError(number, "refused")
        self.open_now += 1
        return 99

    def close(self, descriptor):
        self.open_now -= 1


@pytest.mark.parametrize(
    ("answer", "wanted"),
    [
        (lambda attr: 0, "supported"),
        (lambda attr: errno.ENOENT, "unsupported"),
        (lambda attr: attr.type and errno.EINVAL, "unsupported"),
        (lambda attr: errno.EACCES if not attr.exclude_kernel else attr.type and errno.EINVAL, "unsupported"),
        (lambda attr: 0 if attr.exclude_guest else errno.EOPNOTSUPP, "supported"),
        (lambda attr: errno.EINVAL if attr.exclude_kernel else 0, "supported"),
        (lambda attr: errno.EINVAL if attr.exclude_kernel else errno.EACCES, "unverified"),
        (lambda attr: errno.EACCES, "unverified"),
        (lambda attr: errno.EMFILE, "unverified"),
    ],
)
def test_the_running_kernel_is_asked_and_the_files_stand_in(answer, wanted):
    machine, kernel = pmuscan.scan(INTEL), Kernel(answer)
    machine.index.evidence = Evidence(machine.hardware, try_generic)
    with running_on(kernel):
        assert machine.encode("l1-icache-prefetches")[0].support.status == wanted
    assert kernel.open_now == 0


def test_each_core_type_is_asked_apart():
    machine = pmuscan.scan("preset:intel-hybrid")
    machine.index.evidence = Evidence(machine.hardware, try_generic)
    with running_on(Kernel(lambda attr: 0 if attr.config >> 32 == 4 else errno.ENOENT)):
        assert [info.pmus for info in machine.events("node-loads")] == [("cpu_core",)]


def placed(machine, spec):
    return [(found.attr.config, found.cpus, found.group) for found in machine.encode(spec)]


def test_one_pmu_over_three_core_types():
    machine = pmuscan.scan(THREE_CORES)
    little, big, every = (0, 1, 2, 3), (4, 5, 6, 7), tuple(range(8))
    assert placed(machine, "stall_backend_ilock_agu") == [(0xE5, little, None)]
    assert placed(machine, "armv8_pmuv3/stall_slot/u") == [(0x3F, big, None)]
    assert placed(machine, "l3d_cache_refill,l1d_cache,cycles") == [(code, every, None) for code in (0x2A, 4, 0)]
    assert placed(machine, "{cycles,stall_slot}") == [(0, big, 0), (0x3F, big, 0)]
    assert "no core type has every member" in machine.encode("{stall_slot,stall_backend_ilock_agu}")[0].warnings[0]
    assert [info.cpus for info in machine.events("stall_slot")][:1] == [big]
    assert machine.explain("stall_slot").reason.endswith("on the CPUs 4-7")


def test_core_types_of_one_pmu_that_disagree_on_a_code(tmp_path):
    rows = "Family-model,Version,Filename,EventType\n0x00000000410fd050,v1,small,core\n0x00000000410fd410,v1,big,core\n"
    tables = {"mapfile.csv": rows, "small/a.json": [event("mine", "0xc1")], "big/a.json": [event("mine", "0xc2")]}
    machine = pmuscan.scan(THREE_CORES, catalogs=write_files(tmp_path / "arm64", tables), builtin=False)
    small, big = (0, 1, 2, 3), (4, 5, 6)
    assert placed(machine, "mine") == [(0xC1, small, None), (0xC2, big, None)]
    assert placed(machine, "{cycles,mine}") == [(0, small, 0), (0xC1, small, 0), (0, big, 1), (0xC2, big, 1)]
    assert not any(found.warnings for found in machine.encode("{cycles,mine}"))
    assert [match.name for match in machine.decode("rc2").matches] == ["mine"]


def test_list_has_nothing_that_encode_refuses(tmp_path):
    root = {"extends": INTEL, "pmus": {"cpu": {"formats": {"offcore_rsp": None}}}}
    assert pmuscan.scan(INTEL).events("ocr.*") and not pmuscan.scan(root).events("ocr.*")
    machine = with_table(AMD, tmp_path, [event("wide", UMask="0x100"), event("fine", UMask="0xff")])
    assert [info.name for info in machine.events("wid?", "fin?")] == ["fine"]


@pytest.mark.parametrize("preset", [INTEL, AMD, ARM, TWO_ARMS, "preset:intel-hybrid"])
def test_whatever_list_prints_can_be_pasted_and_agrees(preset):
    machine = pmuscan.scan(preset)
    for info in machine.events():
        for pmus in () if info.parameters else fold_names(info.pmus):
            events = [found for found in machine.encode(f"{pmus}/{info.name}/") if not found.implied]
            assert {found.pmu.name for found in events} <= set(info.pmus)
            assert {(found.support, found.warnings) for found in events} == {(info.support, ())}


@pytest.mark.parametrize(
    ("spec", "numbers"),
    [
        ("uncore_imc_{0..7}/cas_count_read/", "01234567"),
        ("IMC_{0..2,5}/cas_count_read/", "0125"),
        ("{uncore_imc_{1,3}/cas_count_read/}", "13"),
        ("named{uncore_imc_4/cas_count_read/}", "4"),
    ],
)
def test_folded_pmu_names(spec, numbers):
    assert "".join(found.pmu.name[-1] for found in pmuscan.scan(INTEL).encode(spec)) == numbers


def test_a_refusal_names_the_missing_pmu_as_explain_does():
    reason = pmuscan.scan(INTEL).explain("unc_m2m_clockticks").reason
    assert "uncore_m2m" in reason
    assert run("encode", "unc_m2m_clockticks", "--json", "--root", INTEL).json[0]["error"].endswith(reason)


@pytest.mark.parametrize(
    "spec", ["duration_time,cycles", "cycles,USER_TIME:u,tool/system_time/", "{duration_time,cycles},{user_time}"]
)
def test_a_list_with_perfs_times_gives_its_other_events(spec):
    (found,) = pmuscan.scan(INTEL).encode(spec)
    assert found.name == "cycles" and found.warnings[0].startswith("left out: ")
    events, times = pmuscan.scan(INTEL).encoder.encode_with_tools(spec)
    assert not events[0].warnings and all(spec.lower()[column - 1 :].startswith((n, "tool/")) for column, n in times)


def test_a_time_alone_is_refused():
    assert "`pmuscan stat` measures it" in run("encode", "duration_time", "--json", "--root", INTEL).json[0]["error"]


def test_explain_shows_what_the_tables_say(tmp_path):
    facts = {"Counter": "0,1,2", "PEBS": "2", "TakenAlone": "1", "RetirementLatencyMean": 4.5}
    metric = {"MetricName": "m", "MetricExpr": "a.b", "MetricThreshold": "m > 2", "MetricConstraint": "NO_GROUP_EVENTS"}
    options = (
        "--root",
        INTEL,
        "--catalog",
        write_files(tmp_path, {"t.json": [event("a.b", **facts), metric]}) / "t.json",
    )
    text = run("explain", "a.b", *options).out
    assert all(words in text for words in ("counters 0-2", "(PEBS) only", "taken alone", "4.5 cycles"))
    (outcome,) = run("explain", "a.b", "--json", *options).json["outcomes"]
    assert (outcome["facts"]["counters"], outcome["facts"]["latency"]["mean"]) == ([0, 1, 2], 4.5)
    assert all(words in run("explain", "m", *options).out for words in ("m > 2", "NO_GROUP_EVENTS"))


def test_explain_keeps_events_apart_that_differ_only_in_a_flag():
    assert len(pmuscan.scan(INTEL).explain("cycles:u,cycles:k").outcomes) == 2


def test_a_machine_pickles_after_it_has_worked():
    machine = pmuscan.scan(INTEL)
    wanted = machine.decode("r20d1"), machine.events("l2_rqsts.*"), machine.explain("cycles:pp").reason
    copy = pickle.loads(pickle.dumps(machine))
    assert (copy.decode("r20d1"), copy.events("l2_rqsts.*"), copy.explain("cycles:pp").reason) == wanted


@pytest.mark.parametrize(
    ("midr", "slots", "status"),
    [(0x410FD4F0, 0, "unverified"), (0x410FD4F0, 8, "unsupported"), (0x410FD0C0, 0, "unsupported")],
)
def test_a_guest_hides_the_slot_events_of_a_core_that_has_them(tmp_path, midr, slots, status):
    files = {
        "type": "8",
        "cpus": "0",
        "format/event": "config:0-15",
        "events/cpu_cycles": "event=0x11",
        "caps/slots": hex(slots),
    }
    root = write_pmus(tmp_path, {f"armv8_pmuv3_0/{name}": text for name, text in files.items()})
    events = pmuscan.scan(root, cpuid=hex(midr)).encode("armv8_pmuv3_0/event=0x3f/,armv8_pmuv3_0/event=0x3c/")
    assert [event.support.status for event in events] == [status, "unsupported"]
