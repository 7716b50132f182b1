"""The text of a report, as `stat` prints it on a scripted kernel."""

from types import SimpleNamespace

import pytest
from scripted_kernel import ScriptedKernel
from support import HYBRID, TREES

from pmuscan import Count, MetricValue, Report

INTEL = "preset:intel-server"
SLOTS = {0x400: 1000, 0x8000: 250, 0x8100: 100, 0x8200: 150, 0x8300: 500, 0x10AD: 0}


def lines(root, *args, command=("work",), **settings):
    result = ScriptedKernel(root, **settings).stat("-o", "-", *args, command=command)
    assert result.status == 0, result.err
    return result.out.strip("\n").splitlines()


def slots(attr, cpu):
    return SLOTS.get(attr.config, 1000)


def test_it_names_the_command_gives_an_idle_core_type_one_line_and_ends_with_the_times():
    args = "-e", "task-clock,cycles,instructions", "-M", "std.ipc"
    assert lines(HYBRID, *args, command=("work", "a b\x1b"), rate=lambda attr, cpu: 1_234_567) == [
        "Counted for: work 'a b\\x1b'",
        "",
        "      value  unit        ran  name",
        "     123.46  msec       100%  task-clock",
        "123,456,700             100%  cycles",
        "123,456,700             100%  instructions",
        "       1.00  per cycle        std.ipc",
        "",
        "Nothing on cpu_atom: the task did not run on the CPUs 4-7",
        "",
        "0.100000 s elapsed, 0.075 s user, 0.025 s system, 1.23 CPUs utilised",
    ]


def test_core_types_that_both_counted_keep_their_rows():
    text = lines(HYBRID, "-a", "-r", "2", "-e", "cycles", "-M", "std.ipc", "--no-big-num")
    assert text[0] == "Counted on every CPU, as the mean of 2 runs, during: work"
    assert [line.split()[::3] for line in text[3:6]] == [
        ["800000", "cycles"],
        ["400000", "cpu_atom"],
        ["400000", "cpu_core"],
    ]
    assert [line.split()[-1] for line in text[6:8]] == ["cpu_atom", "cpu_core"]


def test_a_few_values_make_one_row_for_each_interval_and_place():
    assert lines(INTEL, "-a", "--per-socket", "-I", "50", "-e", "cycles,cycles", "-M", "std.ipc")[2:] == [
        "    time  place         cycles         cycles  std.ipc (per cycle)",
        "   0.050  S0           800,000        800,000                 1.00",
        "   0.050  S1           800,000        800,000                 1.00",
        "   0.100  S0           800,000        800,000                 1.00",
        "   0.100  S1           800,000        800,000                 1.00",
    ]


def test_such_rows_explain_their_marks_and_gaps_once():
    text = "\n".join(lines(INTEL, "-I", "25", "-e", "r10,r11", counters=1))
    assert text.count("~25,000") == 8 and text.count("took turns") == 1
    text = "\n".join(lines(HYBRID, "-I", "25", "-e", "cycles,cpu_atom/cycles/"))
    assert text.count(" -\n") == 3 and text.count("did not run") == 1


def test_level_1_is_such_a_row_too():
    header, first, legend, second = lines(INTEL, "-I", "50", "--topdown", rate=slots)[2:]
    assert header.split() == ["time", "frontend_bound%", "bad_speculation%", "backend_bound%", "retiring%"]
    assert first.split()[3:] == second.split()[3:] == ["*50.00", "25.00"] and "* over threshold" in legend


def test_core_types_get_a_row_each_or_beside_counts_a_column():
    assert [line.split()[1] for line in lines(HYBRID, "-a", "-I", "60", "-M", "std.ipc")[3:5]] == [
        "cpu_atom",
        "cpu_core",
    ]
    header, first, _ = lines(HYBRID, "-a", "-I", "60", "-e", "cycles", "-M", "a=cycles/2")[2:]
    assert header.endswith("cycles  a on cpu_atom  a on cpu_core")
    assert first.split() == ["0.060", "480,000", "120,000.00", "120,000.00"]


def test_values_that_do_not_fit_a_line_get_a_row_each():
    name = "x" * 60
    text = lines(HYBRID, "-a", "--per-core", "-I", "50", "-e", f"cycles/name={name}/", "-M", "std.ipc")
    assert max(map(len, text)) <= 80 and sum(line.endswith(name) for line in text) == 16


@pytest.mark.parametrize("asked", [["--topdown"], ["--topdown=1"], ["--topdown", "--td-level", "1"]])
def test_without_a_catalog_the_next_step_fetches_one_and_repeats_the_command(asked):
    text = lines(INTEL, *asked, "-i", command=("work", "--topdown", "a b"), rate=slots)
    again = f"pmuscan stat --root {INTEL} --assume-live -o - -i --topdown 2 -- work --topdown 'a b'"
    assert text[-3] == f"  pmuscan catalog fetch && {again}" and "s elapsed" in text[-1]


def test_a_guest_is_not_sent_for_levels_that_it_cannot_count():
    rates = {0x1A4: 1000, 0x2A4: 500, 0x2C2: 300, 0x19C: 100}
    text = lines(TREES / "sapphirerapids-guest", "--topdown", counters=8, rate=lambda a, cpu: rates.get(a.config, 0))
    assert "plan --record std.backend_bound" in text[-3]


def test_a_report_prints_itself_with_its_warnings_in_a_notebook_too():
    report = Report(
        2.0, (Count("cycles", None, 1234),), (MetricValue("m", "cpu", None, None, reason="why"),), ("mind",)
    )
    assert str(report).splitlines() == [
        "   value   ran  name",
        "   1,234  100%  cycles",
        "no value        m",
        "                  why",
        "",
        "2.000000 s elapsed",
        "warning: mind",
    ]
    shown = []
    report._repr_pretty_(SimpleNamespace(text=shown.append), False)
    assert shown == [str(report)]
