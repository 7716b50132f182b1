"""-x and -j beside perf's own: the rows of an installed perf, and rows that perf 7.3 printed."""

import json
import os
import re
import shutil
import subprocess

import pytest
from scripted_kernel import ScriptedKernel
from support import HYBRID, run, write_files

import pmuscan

INTEL = "preset:intel-server"


def shape(line):
    """A row without its metric. Of a number that differs from run to run, only its decimals are left."""
    line = re.sub(r', "metric-.*|;[^;]*;[^;]*$', "", line.strip()).rstrip("}").replace("aggregate-number", "counters")
    return re.sub(r"(?<![-\w])(?<!\"cpu\" : \")\d+(\.\d+)?", lambda number: f"N{len(number[1] or '')}", line)


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
@pytest.mark.parametrize("form", ["-x;", "-j"])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "-I 1000",
        "-r 2",
        "-a -A",
        "-a --per-core",
        "-a --per-die",
        "-a --per-socket",
        "-a --per-node",
        "--per-thread -p {}",
    ],
)
def test_the_rows_are_those_of_the_installed_perf(form, options, tmp_path):
    def shapes(file):
        return [shape(line) for line in file.read_text().splitlines() if line and not line.startswith("#")]

    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            words = ["stat", form, *options.format(busy.pid).split(), "-e", "cpu-clock,faults", "-o"]
            command = ["--", "sleep", "0.05"]
            if subprocess.run(
                ["perf", *words, tmp_path / "perfs", *command], env=os.environ | {"LC_ALL": "C"}
            ).returncode:
                pytest.skip("perf cannot count that here")
            assert run(*words, tmp_path / "ours", *command).status == 0
        finally:
            busy.kill()
    assert shapes(tmp_path / "ours") == shapes(tmp_path / "perfs") != []


@pytest.mark.parametrize(
    ("option", "rows"),
    [
        (
            "-x,",
            """\
3856000000,,cpu_atom/cycles/u,1500000000,100.00,,
52312000,,cpu_core/event=0x3c,cmask=1/,1500000000,100.00,,
1500.00,msec,task-clock,1500000000,100.00,,
<not counted>,,cpu_core/cycles/,0,0.00,,
<not supported>,,cpu_core/instructions/,0,100.00,,
""",
        ),
        ("-x,", "S0,4,16512000000,,cpu_core/cycles/,1500000000,25.00,,\n"),
        (
            "-j",
            """\
{"counter-value" : "1500.000000", "unit" : "msec", "event" : "task-clock", "event-runtime" : 1500000000, \
"pcnt-running" : 100.00}
{"counter-value" : "<not counted>", "unit" : "", "event" : "cpu_core/cycles/", "event-runtime" : 0, \
"pcnt-running" : 0.00}
""",
        ),
        (
            "-j",
            """\
{"socket" : "S0", "counters" : 4, "counter-value" : "16512000000.000000", "unit" : "", "event" : "cpu_core/cycles/", \
"event-runtime" : 1500000000, "pcnt-running" : 25.00}
""",
        ),
    ],
)
def test_rows_of_perf_7_3_are_written_again_to_the_byte(option, rows):
    assert run("evaluate", "-", option, "--root", HYBRID, stdin=rows.encode()).out.startswith(rows)


def hybrid():
    kernel = ScriptedKernel(HYBRID, cpu=4)
    kernel.at = {25: lambda: setattr(kernel, "cpu", 0)}
    return kernel


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("cycles", "cpu_atom/cycles/"),
        ("cycles:u", "cpu_atom/cycles/u"),
        ("inst_retired.any_p/cmask=1/k", "cpu_atom/inst_retired.any_p,cmask=1/k"),
        ("cycles/name=mine/", "cpu_atom/mine/"),
    ],
)
def test_each_core_type_has_a_row_and_they_add_up_to_the_true_count(spec, name):
    kernel = hybrid()
    text = kernel.stat("-x;", "-e", spec).err
    assert text.splitlines()[0] == f"25000;;{name};25000000;100.00;;"
    assert kernel.machine.evaluate(text, spec)[0].counts[0].value == 100_000


@pytest.mark.parametrize(
    "spec", ["uncore_imc/cas_count_read/", "imc/cas_count_read/", "uncore_imc_*/cas_count_read/", "cas_count_read"]
)
def test_no_merge_gives_a_row_for_each_instance(spec):
    kernel = ScriptedKernel(INTEL)
    text = kernel.stat("-j", "-a", "--no-merge", "-e", spec).err
    assert [json.loads(line)["event"] for line in text.splitlines()] == [
        f"uncore_imc_{n}/cas_count_read/" for n in range(8)
    ]
    (total,) = ScriptedKernel(INTEL).values("-a", "-e", spec)
    assert kernel.machine.evaluate(text, spec)[0].counts[0].value == pytest.approx(total)


def test_a_cgroup_follows_the_event_and_its_rows_stay_together(tmp_path):
    pmuscan.scan(INTEL).write_tree(root := tmp_path / "machine")
    write_files(root / "sys/fs/cgroup", {f"{name}/cgroup.controllers": "" for name in (".", "a", "b/c")})
    kernel = ScriptedKernel(root, cgroups={"a": [0], "b/c": [1, 2]})
    text = kernel.stat("-x,", "--for-each-cgroup", "a,b/c", "-e", "cycles,instructions", "-M", "std.ipc").err
    assert text.splitlines()[:4] == [
        "100000,,cycles,a,100000000,100.00,,",
        "100000,,instructions,a,100000000,100.00,,",
        ",,,a,,,1.000000,per cycle  std.ipc",
        "200000,,cycles,b/c,200000000,100.00,,",
    ]
    assert kernel.machine.evaluate(text)[0].value("instructions", "b/c") == 200_000


def test_a_metric_has_a_line_of_its_own_which_names_its_core_type():
    text = b"6  cpu_core/instructions/\n3  cpu_core/cycles/\n"
    options = "evaluate", "-", "--root", HYBRID, "-M", "std.ipc"
    assert run(*options, "-x", "\\t", stdin=text).out.splitlines()[2:] == [
        "\t\t\t\t\t\tper cycle  std.ipc (cpu_atom)",
        "\t\t\t\t\t2.000000\tper cycle  std.ipc (cpu_core)",
    ]
    rows = map(json.loads, run(*options, "-j", stdin=text).out.splitlines()[2:])
    assert [row["metric-value"] for row in rows] == ["nan", "2.000000"]


def test_a_threshold_is_good_or_bad():
    text = b"100  slots\n50  topdown-fe-bound\n5  topdown-bad-spec\n5  topdown-be-bound\n40  topdown-retiring\n"
    rows = map(
        json.loads, run("evaluate", "-", "--root", "cpu:tigerlake", "--topdown", "-j", stdin=text).out.splitlines()
    )
    verdicts = {row["metric-unit"]: row["metric-threshold"] for row in rows if "metric-unit" in row}
    assert (verdicts["%  std.frontend_bound"], verdicts["%  std.backend_bound"]) == ("bad", "good")


def test_the_variance_is_the_standard_error_of_the_mean():
    kernel = ScriptedKernel(INTEL, rate=lambda attr, cpu: 1 if kernel.ms < 100 else 3)
    assert kernel.stat("-x,", "-r", "2", "-e", "cycles").err.startswith("200,,cycles,50.00%,")


def test_an_event_that_cannot_be_counted_gets_a_row_and_the_command_runs():
    kernel = ScriptedKernel(INTEL)
    kernel.lack("branch-misses")
    result = kernel.stat("-x,", "-e", "branch-misses,cycles")
    assert result.status == 0 and result.err.startswith("<not supported>,,branch-misses,0,100.00,,\n100000,,cycles,")


def test_a_file_starts_as_perfs_does_so_appended_runs_stay_apart(tmp_path):
    for spec in ("cycles", "cs"):
        ScriptedKernel(INTEL).stat("-x,", "-e", spec, "--append", "-o", tmp_path / "out")
    assert re.match(r"# started on .*\n\n100000,", (tmp_path / "out").read_text())
    assert len(pmuscan.scan(INTEL).evaluate(tmp_path / "out")) == 2


def test_among_the_rows_a_warning_is_a_comment():
    lines = ScriptedKernel(INTEL).stat("-x,", "-e", "cycles,power/energy-pkg/").err.splitlines()
    assert lines[0].startswith("# pmuscan: warning: ") and len([line for line in lines if line[0] != "#"]) == 2


def test_a_name_cannot_begin_another_line():
    text = b'{"thread" : "a\\nb\\"-1", "counter-value" : "5", "event" : "cs"}\n'
    assert run("evaluate", "-", "--root", INTEL, "-x,", stdin=text).out == 'a\\nb"-1,5,,cs,0,100.00,,\n'
    assert json.loads(run("evaluate", "-", "--root", INTEL, "-j", stdin=text).out)["thread"] == 'a\nb"-1'


@pytest.mark.parametrize(("options", "cause"), [(("-x,", "-j"), "exclude each other"), (("-x", ""), "empty")])
def test_one_form_is_chosen(options, cause):
    result = ScriptedKernel(INTEL).stat(*options)
    assert result.status == 2 and cause in result.err
