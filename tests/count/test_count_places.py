"""Rows for each cgroup, thread, die, node and PMU instance, on a scripted kernel."""

import errno
import os
import shutil

import pytest
from scripted_kernel import ScriptedKernel
from support import HYBRID, running_on, write_files

import pmuscan
from pmuscan.count.counter import Counter
from pmuscan.count.request import Request

INTEL = "preset:intel-server"  # two sockets of CPUs 0-15 and 16-31
CGROUPS = {"web": [0, 1], "system/db-1": [2], "system/db-2": [3, 16, 17], "idle": []}


@pytest.fixture
def kernel(tmp_path):
    pmuscan.scan(INTEL).write_tree(root := tmp_path / "machine")
    write_files(root / "sys/fs/cgroup", {f"{name}/cgroup.controllers": "" for name in (".", *CGROUPS)})
    write_files(root / "sys/devices/system/node", {"node0/cpulist": "0-7", "node1/cpulist": "8-31"})
    return ScriptedKernel(root, cgroups=dict(CGROUPS))


def cpus_by_place(rows):
    return {row["place"]: row["value"] and row["value"] / 100_000 for row in rows}


@pytest.mark.parametrize(
    ("args", "wanted"),
    [
        (("--for-each-cgroup", "web,/system/db-1/,idle"), {"web": 2, "system/db-1": 1, "idle": 0}),
        (("--for-each-cgroup", "db-[0-9]$"), {"system/db-1": 1, "system/db-2": 3}),
        (("-a", "-G", "web,web"), {"web": 2}),
        (("-C", "0", "-G", "web"), {"web": 1}),
        (("-G", "system/db-2", "--per-socket"), {"S0 system/db-2": 1, "S1 system/db-2": 2}),
        (("-a", "--per-die"), {"S0-D0": 16, "S1-D0": 16}),
        (("-a", "--per-node"), {"N0": 8, "N1": 24}),
    ],
)
def test_each_place_has_its_own_count(kernel, args, wanted):
    assert cpus_by_place(kernel.counts("-e", "cycles", *args)) == wanted


@pytest.mark.parametrize("args", [("--for-each-cgroup", "web,system/db-1"), ("-a", "--per-die"), ("-a", "--per-node")])
def test_metrics_and_topdown_work_at_each_place(kernel, args):
    kernel.counters = 12
    (report,) = kernel.reports("-M", "std.ipc", "--topdown", *args)
    assert [row["value"] for row in report["metrics"] if row["name"] == "std.ipc"] == [1, 1]
    assert len({row["place"] for row in report["bottlenecks"]}) == 2


def test_an_uncore_event_beside_cgroups_has_one_row_for_the_machine(kernel):
    (report,) = kernel.reports("-G", "web", "-e", "cycles,power/energy-pkg/", "-M", "std.ipc,std.package_power")
    assert [row["place"] for row in report["counts"]] == ["web", None]
    assert {row["name"]: row["place"] for row in report["metrics"]} == {"std.ipc": "web", "std.package_power": None}
    assert "cannot follow a cgroup" in report["warnings"][0]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("-G", "web,idle"), "use --for-each-cgroup"),
        (("-G", "wbe"), "no cgroup below"),
        (("--for-each-cgroup", "web,none.*"), "matches 'none.*'"),
        (("--for-each-cgroup", "a("), "the cgroup pattern 'a(' cannot be used"),
        (("-G", "web", "-p", "1"), "not both"),
        (("--per-thread",), "add -p or -t"),
    ],
)
def test_a_wrong_choice_is_refused(kernel, args, words):
    result = kernel.stat("-e", "cycles", *args)
    assert result.status == 2 and words in result.err and not kernel.commands


def test_the_cpus_times_are_not_given_as_a_cgroup_s(kernel):
    (report,) = kernel.reports("-G", "web", "-e", "user_time")
    assert (report["user_time"], report["counts"][0]["value"]) == (None, None) and report["counts"][0]["reason"]


def test_without_cgroup_v2_it_says_so():
    assert "needs cgroup v2" in ScriptedKernel(INTEL).stat("-G", "web").err


def test_a_cgroup_with_no_perf_event_state_gets_its_remedy(kernel):
    def refuse(*args):
        raise OSError(errno.ENOENT, "no state")

    kernel.open_in_cgroup = refuse
    assert "cgroup.subtree_control" in kernel.stat("-G", "web", "-e", "cycles").err


def test_many_cgroups_work_or_are_refused_before_any_is_opened(kernel):
    write_files(kernel.root / "sys/fs/cgroup", {f"pod{number}/cgroup.controllers": "" for number in range(100)})
    args = "--for-each-cgroup", "^pod", "-e", "{cycles,instructions}"
    assert "needs 6403 file descriptors" in kernel.stat(*args).err
    assert not any(event.cgroup for event in kernel.log)
    kernel.limits, kernel.lasts = (1024, 6403), 2
    assert len(kernel.counts(*args)) == 200


def test_cgroups_may_come_and_go_between_intervals(kernel):
    def rows():
        kernel.pass_time(10)
        return {row.place: row.value for row in counter.interval().counts}

    top, files = kernel.root / "sys/fs/cgroup", len(os.listdir("/proc/self/fd"))
    request = Request(["{cycles,instructions}"], assume_live=True, cgroups=["^job.*"], follows_cgroups=True)
    kernel.cgroups |= {"job1": [0], "job2": [1, 2]}
    with running_on(kernel), Counter(kernel.machine.metric_index, request) as counter:
        (top / "job1").mkdir()
        assert (rows(), rows()) == ({}, {"job1": 10_000})
        (top / "job2").mkdir()
        shutil.rmtree(top / "job1")
        assert (rows(), rows(), len(kernel.files)) == ({"job1": 10_000}, {"job2": 20_000}, 2 * 32)
        counter.close()
    assert not kernel.files and len(os.listdir("/proc/self/fd")) == files


def test_the_library_takes_cgroups(kernel):
    with running_on(kernel), kernel.machine.count("cycles", cgroups="web", assume_live=True) as counter:
        kernel.pass_time(10)
        assert counter.read().value("cycles", "web") == 20_000
        counter.close()


@pytest.mark.parametrize("target", [("-p", "50,61"), ("-a",)])
def test_each_thread_has_its_rows_and_metrics(target):
    kernel = ScriptedKernel(INTEL, tasks={50: [50, 52], 61: [61]})
    (report,) = kernel.reports("--per-thread", *target, "-e", "cycles", "-M", "std.ipc")
    places = ["worker 0-50", "worker 2-52", "worker 1-61"]
    assert cpus_by_place(report["counts"]) == dict.fromkeys(places, 1) and report["per"] == "thread"
    assert [(row["place"], row["value"]) for row in report["metrics"]] == [(place, 1) for place in places]


def test_no_merge_gives_a_part_for_each_instance():
    kernel = ScriptedKernel(INTEL)
    names = [event.pmu.name for event in kernel.machine.encode("uncore_imc/cas_count_read/")]
    row, cycles = kernel.counts("-a", "--no-merge", "-e", "uncore_imc/cas_count_read/,cycles")
    assert [part["pmu"] for part in row["parts"]] == names and not cycles["parts"]
    assert sum(part["value"] for part in row["parts"]) == pytest.approx(row["value"])


def test_an_interval_in_which_the_task_slept_shows_0():
    kernel = ScriptedKernel(HYBRID, lasts=150)
    kernel.at = {50: lambda: setattr(kernel, "cpu", None), 100: lambda: setattr(kernel, "cpu", 0)}
    rows = [report["counts"] for report in kernel.reports("-I", "50", "-e", "cycles,task-clock")]
    assert [cycles["value"] for cycles, _ in rows] == [50_000, 0, 50_000] and rows[1][1]["value"] == 0
    assert {part["pmu"]: part["value"] for part in rows[1][0]["parts"]} == {"cpu_atom": None, "cpu_core": 0}


def test_a_task_that_never_woke_shows_0_on_a_hybrid_too():
    assert ScriptedKernel(HYBRID, cpu=None, tasks={50: [50]}).values("-p", "50", "-e", "cycles") == [0]
