"""What the planner makes of events and metrics."""

import itertools
import json
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PROJECT, TREES, run

import pmuscan
from pmuscan.plan.assignment import Demand, Packer, members, singles
from pmuscan.spec.event import attr_key

SPR, SKX = "cpu:sapphirerapids", "cpu:skylakex"


def event(number):
    return f"cpu/event=0xc4,cmask={number}/"


def events(*numbers):
    return ",".join(map(event, numbers))


def metric(name, *numbers, **fields):
    terms = (event(number).replace("/", "@").replace("=", r"\=").replace(",", r"\,") for number in numbers)
    return {"MetricName": name, "MetricExpr": " + ".join(terms), "MetricGroup": "mine", **fields}


@pytest.fixture
def with_metrics(tmp_path):
    def scan(*entries, root=SKX):
        (tmp_path / "metrics.json").write_text(json.dumps(entries))
        return pmuscan.scan(root, catalogs=tmp_path / "metrics.json")

    return scan


def numbers_of(plan):
    return sorted(sorted(one.attr.config >> 24 for one in group.events) for group in plan.groups)


def test_loose_events_fill_groups_that_take_turns():
    plan = pmuscan.scan(SKX).plan(events(*range(1, 11)))
    assert numbers_of(plan) == [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10]]
    assert [(group.share, group.run) for group in plan.groups] == [(1 / 3, 0), (1 / 3, 1), (1 / 3, 2)]
    assert plan.groups[0].counters == ("0", "1", "2", "3") and plan.runs == 3


def test_small_groups_share_the_counters_as_the_kernel_rotates_them():
    plan = pmuscan.scan(SKX).plan(*(f"{{{events(n, n + 1)}}}" for n in (1, 3, 5)))
    assert [(group.asked, group.share, group.run) for group in plan.groups] == [
        (True, 2 / 3, 0), (True, 2 / 3, 0), (True, 2 / 3, 1),
    ]  # fmt: skip


def test_groups_that_run_together_sit_on_different_counters():
    plan = pmuscan.scan(SKX).plan(f"{{{events(1, 2)}}},{event(3)}")
    assert [(group.counters, group.share) for group in plan.groups] == [(("0", "1"), 1), (("2",), 1)]


def test_an_exclusive_event_shares_its_turn_with_nobody():
    plan = pmuscan.scan(SKX).plan(f"{event(1)}e,{event(2)}")
    assert [group.share for group in plan.groups] == [0.5, 0.5]
    assert "NMI watchdog" in pmuscan.scan(SKX).plan(f"{event(1)}e", watchdog=True).warnings[0]


def test_a_users_group_stays_as_written_and_serves_others(with_metrics):
    plan = with_metrics(metric("m", 1, 2)).plan(f"{{{events(2, 1, 3)}}},{events(3, 4)}", metrics=["m"])
    assert [[e.attr.config >> 24 for e in group.events] for group in plan.groups] == [[2, 1, 3], [4]]
    assert plan.groups[0].metrics == ("m",)
    assert plan.spots == tuple((spot,) for spot in [(0, 0), (0, 1), (0, 2), (0, 2), (1, 0)])


def test_a_users_group_that_cannot_fit_stays_whole_and_serves_nobody():
    plan = pmuscan.scan(SKX).plan(f"{{{events(1, 2, 3, 4, 5)}}},{event(1)}")
    assert [(len(group.events), group.share) for group in plan.groups] == [(5, 0), (1, 1)]
    assert "will never be counted on cpu: 5 events" in plan.warnings[0]


def test_only_events_with_the_same_attr_and_cpus_are_shared():
    plan = pmuscan.scan(SPR).plan("br_inst_retired.all_branches,cpu/event=0xc4/,cpu/event=0xc4/u,cpu/event=0xc4,cpu=0/")
    assert [len(group.events) for group in plan.groups] == [2, 1]
    assert plan.spots[0] == plan.spots[1] != plan.spots[2]


def test_each_metric_is_whole_even_if_an_event_is_counted_twice(with_metrics):
    plan = with_metrics(metric("a", 1, 2, 3), metric("b", 1, 4, 5), metric("c", 4, 6)).plan(metrics=["mine"])
    assert numbers_of(plan) == [[1, 2, 3], [1, 4, 5, 6]]
    assert [{spot.group for spot in plan.metric_spots[name, "cpu"]} for name in "abc"] == [{0}, {1}, {1}]


def test_a_metric_that_fits_no_group_is_spread(with_metrics):
    assert numbers_of(with_metrics(metric("big", *range(1, 7))).plan(metrics=["big"])) == [[1, 2, 3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("constraint", "watchdog", "groups"),
    [
        ("", True, 4), ("NO_GROUP_EVENTS", False, 3), ("NO_GROUP_EVENTS_SMT", False, 3),
        ("NO_GROUP_EVENTS_NMI", True, 3), ("NO_GROUP_EVENTS_NMI", False, 4), ("NO_THRESHOLD_AND_NMI", True, 4),
    ],
)  # fmt: skip
def test_a_constraint_frees_a_metrics_events(with_metrics, constraint, watchdog, groups):
    fields = {"MetricConstraint": constraint} if constraint else {}
    machine = with_metrics(*(metric(f"m{n}", n, n + 1, n + 2, **fields) for n in (1, 4, 7, 10)))
    assert len(machine.plan(metrics=["mine"], watchdog=watchdog).groups) == groups


def test_a_threshold_adds_no_event(with_metrics):
    machine = with_metrics(metric("a", 1, MetricThreshold="a > 1 & b > 1"), metric("b", 2))
    assert numbers_of(machine.plan(metrics=["a"])) == [[1]]


def test_slots_leads_the_topdown_events_of_every_spec():
    (group,) = pmuscan.scan(SPR).plan("instructions", "topdown-retiring", "topdown-be-bound").groups
    assert [e.name for e in group.events] == ["slots", "topdown-retiring", "topdown-be-bound", "instructions"]
    assert group.counters == ("fixed3", None, None, "fixed0")


def test_a_pinned_event_stands_alone_and_the_rest_leave_it_room():
    plan = pmuscan.scan(SKX).plan(events(1, 2, 3, 4), event(9) + "D")
    assert [(len(group.events), group.share) for group in plan.groups] == [(1, 1), (3, 0.5), (1, 0.5)]
    assert plan.groups[1].counters == ("1", "2", "3")


def test_the_number_of_counters_can_be_given():
    machine = pmuscan.scan(SKX)
    assert len(machine.plan(events(*range(1, 9)), counters=8).groups) == 1
    assert len(machine.plan(events(*range(1, 9)), counters={"cpu": 2}).groups) == 4
    assert "no counter of cpu takes" in machine.plan("inst_retired.prec_dist", counters=1).warnings[0]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sets(st.integers(0, 8), min_size=1, max_size=4), min_size=1, max_size=7))
def test_the_packer_finds_the_fewest_groups_of_a_small_problem(wanted):
    sets = [sum(1 << number for number in one) for one in wanted]
    groups = Packer([Demand(singles(range(4)))] * 9, []).pack(sets)
    assert all(any(not one & ~group for group in groups) for one in sets)
    assert all(len(list(members(group))) <= 4 for group in groups)

    def can_do_with(left, bins):
        if not left:
            return True
        fitting = (at for at, held in enumerate(bins) if len(held | left[0]) <= 4)
        return any(can_do_with(left[1:], [*bins[:at], bins[at] | left[0], *bins[at + 1 :]]) for at in fitting)

    assert not can_do_with(wanted, [set()] * (len(groups) - 1))


def test_the_search_beats_best_fit_and_always_gives_the_same_plan(with_metrics):
    sizes = [4, 4, 3, 3, 3, 3]  # largest first puts the two fours together, and then needs a third group
    numbers = itertools.count(1)
    machine = with_metrics(*(metric(f"m{n}", *itertools.islice(numbers, size)) for n, size in enumerate(sizes)))
    first, second = (machine.plan(metrics=["mine"], counters=10) for _ in range(2))
    assert len(first.groups) == 2 and first.perf_args == second.perf_args


@pytest.mark.parametrize(
    ("spec", "line"),
    [
        ("cycles:u,duration_time", "duration_time,cycles:u"),
        ("uops_issued.any:k", "cpu/event=0xae,umask=1,name=uops_issued.any:k/k"),
        ("cpu/l2_rqsts.miss,umask=1/", "cpu/event=0x24,umask=1/"),
        ("{instructions,cs}:u", "{instructions:u,cs:u}"),
        ("uncore_imc/cas_count_read/", "uncore_imc/cas_count_read/"),
        ("uncore_imc_1/event=5/", "uncore_imc_1/event=5/"),
    ],
)
def test_perfs_line_needs_none_of_perfs_tables(spec, line):
    assert pmuscan.scan("preset:intel-server").plan(spec).perf_args == ("-e", line)


@pytest.mark.parametrize("root", ["preset:intel-server", "preset:intel-hybrid", "preset:amd-server", "cpu:neoverse-n2"])
def test_perfs_line_gives_the_planned_groups(root):
    machine = pmuscan.scan(root)
    plan = machine.plan("cycles:u,branch-misses:k", metrics=["std"])
    again = machine.plan(*plan.perf_args[1::2])
    assert {tuple(map(attr_key, g.events)) for g in again.groups} >= {
        tuple(map(attr_key, g.events)) for g in plan.groups if len(g.events) > 1
    }
    assert {attr_key(e) for g in again.groups for e in g.events} == {attr_key(e) for g in plan.groups for e in g.events}


def test_each_group_with_slots_gets_its_own_option_so_that_perf_keeps_it():
    plan = pmuscan.scan(SPR).plan("{topdown-retiring,cycles}", "{topdown-retiring,instructions}")
    assert plan.perf_args == ("-e", "{slots,topdown-retiring,cycles}", "-e", "{slots,topdown-retiring,instructions}")


def test_the_text_ends_with_the_line_that_the_json_has():
    arguments = ["plan", "--root", "preset:intel-hybrid", "-M", "std", "-e", "cs"]
    text, document = run(*arguments), run(*arguments, "--json").json
    assert shlex.split(text.out.splitlines()[-1]) == ["perf", "stat", "-a", *document["perf_args"]]
    assert max(map(len, text.out.splitlines()[:-1])) <= 80 and text.status == 0
    assert {"cpu_core", "cpu_atom"} <= {group["pmu"] for group in document["groups"]}


def test_an_assumed_number_is_called_so_until_it_is_given():
    arguments = ["plan", "--root", "cpu:neoverse-n1", "-e", "cycles"]
    assert "6 general counters, assumed" in run(*arguments).out
    assert "assumed" not in run(*arguments, "--counters", "20").out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "nothing to plan"),
        (("-M", "std.package_power"), 2, "std.package_power is unavailable: this machine has no RAPL"),
        (("-M", "std.icp"), 2, "did you mean std.ipc"),
        (("-e", "std.ipc"), 1, "std.ipc is a metric"),
        (("-e", "cycles", "--counters", "0"), 2, "1 to 64 general counters"),
        (("-e", "cycles", "--counters", "cpo=2"), 2, "'cpo', which is no PMU"),
        (("-e", "cycles", "--counters", "many"), 2, "expected a number"),
        (("--topdown", "0"), 2, "expected a level from 1"),
        (("-e", f"{{{events(1, 2, 3, 4, 5)}}}"), 1, "will never be counted"),
    ],
)
def test_refusals(arguments, status, message):
    result = run("plan", "--root", SKX, *arguments)
    assert result.status == status and message in result.err


def test_the_examples_in_the_docs_are_true(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    page = (PROJECT / "docs" / "planning.md").read_text()
    command, output = re.search(r"```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL).groups()
    assert run(*shlex.split(command)[1:]).out == output
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out.splitlines()[-1].startswith("perf stat -a -e")


@pytest.mark.parametrize(
    ("spec", "terms"),
    [
        ("cpu/mem-loads,ldlat=30/", "event=0xcd,umask=1,ldlat=0x1e"),
        ("r1cd/config1=30/", "event=0xcd,umask=1,ldlat=0x1e"),
        ("cpu/event=0xc6,umask=1,frontend=0x11/", "event=0xc6,umask=1,frontend=0x11"),
        ("cpu/event=0x2a,umask=1,offcore_rsp=0x11/", "event=0x2a,umask=1,offcore_rsp=0x11"),
    ],
)
def test_of_fields_with_the_same_bits_the_line_for_perf_names_the_one_that_is_meant(spec, terms):
    assert pmuscan.scan(SPR).plan(spec).perf_args == ("-e", f"cpu/{terms}/")


def test_a_plan_for_a_guest_holds_no_event_that_its_kernel_refuses(with_metrics):
    both = {"MetricName": "both", "MetricExpr": r"cpu@event\=0x3c\,any\=1@", "MetricGroup": "mine"}
    slots = {"MetricName": "width", "MetricExpr": "TOPDOWN.SLOTS / instructions", "MetricGroup": "mine"}
    plan = with_metrics(both, slots, root=TREES / "sapphirerapids-guest").plan(metrics=["mine"])
    assert [event.attr.config for group in plan.groups for event in group.events] == [0x1A4, 0xC0]
    assert [warning.partition(":")[0] for warning in plan.warnings] == ["both is left out on cpu"]
