"""Metrics that -M defines on the spot."""

import pytest
from scripted_kernel import ScriptedKernel
from support import HYBRID, SERVER, VM, run

import pmuscan

COUNTS = """\
600  instructions
200  cycles
50  branches
5  branch-misses
30  page-faults
10  page-faults:u
40  cpu/event=0x12,umask=0x3/u
8  inst_retired.any_p/cmask=1/
2.0 seconds time elapsed
"""


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ("a=instructions/cycles", {"a": 3}),
        (" a = instructions / cycles , std.ipc,", {"a": 3, "std.ipc": 3}),
        ("a=instructions/cycles/2,b=instructions/cycles/branches", {"a": 1.5, "b": 0.06}),
        ("miss-rate=100*branch-misses/branches", {"miss-rate": 10}),
        ("a=branches-branch-misses-1,b=page-faults-page-faults:u", {"a": 44, "b": 20}),
        ("a=cpu/event=0x12,umask=0x3/u/cycles,b=cycles/cpu/event=0x12,umask=3/u", {"a": 0.2, "b": 5}),
        ("a=cpu/instructions//cpu/cycles/", {"a": 3}),
        ("a=inst_retired.any_p/cmask=1/ / 2", {"a": 4}),
        ("a=min(cycles,branches),b=a*2,c=std.ipc-1e-1", {"a": 50, "b": 100, "c": 2.9}),
        (r"a=branch\-misses/cpu@event\=0x12\,umask\=3@u,b=cycles", {"a": 0.125, "b": 200}),
        ("cycles=cycles/duration_time", {"cycles": 100}),
    ],
)
def test_a_formula_spells_events_as_e_does(words, values):
    (report,) = pmuscan.scan(SERVER).evaluate(COUNTS, metrics=words)
    assert {row.name: row.value for row in report.metrics} == pytest.approx(values)


@pytest.mark.parametrize(
    ("root", "words", "cause"),
    [
        (SERVER, "a=cycles/", "the formula of a, 'cycles/': column 8"),
        (SERVER, "a=", "but it ends"),
        (SERVER, "a=branch-mises/2", "did you mean branch-misses"),
        (SERVER, "a=cycles,a=branches", "given twice"),
        (SERVER, "a0=cs," + ",".join(f"a{n + 1}=a{n}+a{n}" for n in range(40)), "longer than the limit"),
        (VM, "a=branch-misses/2", "no core PMU"),
    ],
)
def test_a_mistake_is_refused(root, words, cause):
    result = run("plan", "--root", root, "-M", words)
    assert result.status and cause in result.err and not result.out


def test_its_events_share_a_group_on_each_core_type_that_has_them():
    machine = pmuscan.scan(HYBRID)
    groups = machine.plan(metrics="a=instructions/cycles").groups
    assert sorted((group.pmu.name, len(group.events)) for group in groups) == [("cpu_atom", 2), ("cpu_core", 2)]
    assert {group.pmu.name for group in machine.plan(metrics="a=uops_retired.slots/cycles").groups} == {"cpu_core"}
    assert not machine.metric_index.named("a")


def test_stat_counts_it():
    kernel = ScriptedKernel(VM, rate=lambda attr, cpu: 3000 if attr.config == 2 else 1000)
    (report,) = kernel.reports("-M", "faults_per_switch=page-faults/cs")
    assert [(row["name"], row["value"]) for row in report["metrics"]] == [("faults_per_switch", 3)]
