import pytest
from support import HYBRID, SERVER

import pmuscan
from pmuscan.spec.groups import groups_of


def groups(root, spec):
    found = groups_of(pmuscan.scan(root).encode(spec))
    return [(group.pmu and group.pmu.name, [event.name for event in group.events]) for group in found]


@pytest.mark.parametrize("umask", range(0x7F, 0x89))
def test_all_eight_topdown_codes_and_no_others_get_a_slots_leader(umask):
    events = pmuscan.scan(SERVER).encode(f"cpu/event=0,umask={umask}/")
    assert [event.implied for event in events] == ([True, False] if 0x80 <= umask <= 0x87 else [False])


def test_another_event_code_in_the_topdown_range_is_no_topdown_event():
    assert len(pmuscan.scan(SERVER).encode("cpu/event=0x24,umask=0x81/")) == 1


@pytest.mark.parametrize("guest", ["msr/tsc/", "task-clock", "mem:0x1000"])
def test_events_of_the_software_context_join_any_group(guest):
    root = {
        "extends": str(SERVER),
        "pmus": {"msr": {"formats": {"event": "config:0-63"}, "events": {"tsc": "event=0"}}},
    }
    assert groups(root, f"{{{guest},cycles}}") == [("cpu", [guest, "cycles"])]


def test_a_hybrid_group_is_one_for_each_core_type_and_a_lone_event_is_a_group_of_one():
    both = ["cycles", "instructions"]
    assert groups(HYBRID, "cs,{cycles,instructions},faults") == [
        ("software", ["cs"]), ("cpu_atom", both), ("cpu_core", both), ("software", ["faults"]),
    ]  # fmt: skip


def test_an_event_reaches_its_table_entry():
    machine = pmuscan.scan(SERVER)
    assert machine.encode("L2_RQSTS.MISS:u")[0].entry.name == "l2_rqsts.miss"
    assert machine.encode("cpu/event=0x24/")[0].entry is None


@pytest.mark.parametrize(
    ("root", "spec", "kind"),
    [
        (SERVER, "cycels", "unknown-event"),
        (SERVER, "cpu/event=0x1000/", "invalid"),
        (SERVER, "sched:sched_switch", "no-tracefs"),
        ({"extends": str(SERVER), "pmus": {"cpu": None}}, "cycles", "no-core-pmu"),
        ({"extends": str(SERVER), "pmus": {"cpu": {"events": {"x": "event=?"}}}}, "x", "missing-parameters"),
    ],
)
def test_a_refusal_has_a_kind(root, spec, kind):
    with pytest.raises(pmuscan.SpecError) as refused:
        pmuscan.scan(root).encode(spec)
    assert refused.value.kind == kind


def test_an_added_slots_leader_takes_the_filters_but_not_the_period():
    leader, member = pmuscan.scan(SERVER).encode("cpu/topdown-retiring,period=1000/u")
    assert (leader.attr.sample_period, leader.attr.exclude_kernel, member.attr.sample_period) == (0, True, 1000)


def test_branch_levels_alone_mean_any_branch():
    assert pmuscan.scan(SERVER).encode("cpu/cycles,branch_type=u/")[0].attr.branch_sample_type == 0b1001
