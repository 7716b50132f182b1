import os
import pty
import subprocess

import pytest
from support import ARM, COMMAND, HYBRID, SERVER, VM, event, run, write_files

import pmuscan
from pmuscan.cli import stat
from pmuscan.cli.main import COMMANDS
from pmuscan.cli.options import Parser


def test_pmus_json():
    document = run("pmus", "cpu_core", "--root", HYBRID, "--json").json
    (pmu,) = document["pmus"]
    assert (document["arch"], document["cpuid"]) == ("x86_64", "GenuineIntel-6-BD-1")
    assert [pmu[key] for key in ("name", "type", "kind", "cpus", "identifier")] == ["cpu_core", 4, "core", "0-3", None]
    assert (pmu["caps"]["branch_counter_nr"], pmu["formats"]["umask"]) == ("4", "config:8-15,40-47")


def test_pmus_folds_siblings():
    assert "uncore_cha_{0..2,10} uncore 0,4" in " ".join(run("pmus", "--root", SERVER).out.split())
    assert "arm_cmn_{0..1} uncore 0 identifier=43405" in " ".join(run("pmus", "--root", ARM).out.split())
    each_its_own = run("pmus", "amd_umc", "--root", "preset:amd-server").out
    assert "amd_umc_{0..7} uncore one of 0,16" in " ".join(each_its_own.split())


def test_show_draws_split_and_overlapping_fields():
    lines = [line.strip() for line in run("show", "cpu_core", "--root", HYBRID).out.splitlines()]
    assert "........ ........ bbbbbbbb ...g.... ffffffff e...dc.. bbbbbbbb aaaaaaaa" in lines
    assert " ".join(["dddddddd"] * 8) in lines
    assert "branch counters  4 of 2 bits" in lines


def test_list_rows_are_perfs():
    rows = {(row["Unit"], row["EventName"]): row for row in run("list", "--root", SERVER, "--json").json}
    assert rows["uncore_imc", "unc_m_cas_count.rd"] == {
        "Unit": "uncore_imc",
        "Topic": "uncore memory",
        "EventName": "unc_m_cas_count.rd",
        "EventType": "Kernel PMU event",
        "Encoding": "uncore_imc/event=5,umask=0xcf/",
    }
    assert rows["uncore_imc_1", "uncore_imc_1/cas_count_read/"]["ScaleUnit"] == "6.103515625e-05MiB"
    assert rows["cpu", "cycles"]["Encoding"] == "cpu/legacy-hardware-config=0/"
    assert ("cpu", "arith.divider_active") not in rows
    assert run("list", "arith.divider_active", "--deprecated", "--root", SERVER, "--json").json[0]["Deprecated"] == "1"


def test_list_shows_each_event_once_with_its_pmus():
    result = run("list", "l2_request.miss*", "--root", HYBRID)
    assert [line.split() for line in result.out.splitlines()] == [
        ["cache:"],
        ["l2_request.miss", "[cpu_atom,", "cpu_core]"],
    ]
    assert result.err.count("\n") == 1 and "pmuscan catalog fetch" in result.err


@pytest.mark.parametrize(
    ("args", "wanted"),
    [
        (["L2", "MISS"], ["one", "two.l2_miss"]),
        (["t*", "o??"], ["one", "three", "two.l2_miss"]),
        (["t*", "miss"], ["two.l2_miss"]),
        (["l2", "--deprecated", "miss"], ["one", "two.l2_miss"]),
        (["--pmu", "imc"], ["three"]),
    ],
)
def test_list_patterns(tmp_path, args, wanted):
    entries = [event("one", BriefDescription="A miss in L2"), event("two.l2_miss")]
    entries.append(event("three", Unit="imc", BriefDescription="Other"))
    catalog = write_files(tmp_path, {"t.json": entries}) / "t.json"
    rows = run("list", *args, "--root", SERVER, "--no-builtin", "--catalog", catalog, "--json").json
    assert [row["EventName"] for row in rows if row.get("Topic") == "t"] == wanted


def test_tracepoints_are_listed_only_when_asked_for():
    assert "sched:" not in run("list", "--root", VM).out
    rows = run("list", "sched:*", "--root", VM, "--json").json
    assert [(row["EventName"], row["Encoding"]) for row in rows] == [
        ("sched:sched_switch", "tracepoint/config=0x13c/"),
        ("sched:sched_wakeup", "tracepoint/config=0x13e/"),
    ]
    assert len(run("list", "--pmu", "tracepoint", "--root", VM, "--json").json) == 3


def test_encode_answers_every_spec_even_when_one_fails():
    result = run("encode", "-", "cs", "--root", SERVER, "--json", stdin=b"\xef\xbb\xbfcycles:u\r\n\r\nnope\r\n")
    first, second, third = result.json
    assert (result.status, second["spec"], third["spec"]) == (1, "nope", "cs")
    assert "column 1" in second["error"]
    (found,) = first["events"]
    assert [found[key] for key in ("pmu", "cpus", "config4", "group", "exclude_kernel")] == [
        "cpu",
        "0-7",
        "0x0",
        None,
        True,
    ]
    assert found["attr"] == "00000000" + "40" + "00" * 35 + "60" + "00" * 23


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["list", "zzzz", "--root", VM], 1),
        (["pmus", "zzzz", "--root", VM], 1),
        (["show", "zzzz", "--root", VM], 1),
        (["encode", "zzzz", "--root", VM], 1),
        (["list", "--catalog", "zzzz"], 2),
        (["list", "--zzzz"], 2),
        (["zzzz"], 2),
    ],
)
def test_exit_statuses(args, status):
    result = run(*args)
    assert result.status == status and "zzzz" in result.err


@pytest.mark.parametrize(
    "args", [["pmus"], ["list", "-v"], ["show", "arm_spe_1"], ["encode", "{cycles,hnf_cache_miss}:u"], ["doctor", "cs"]]
)
@pytest.mark.parametrize("width", [80, 120])
def test_text_fits_the_terminal(monkeypatch, args, width):
    monkeypatch.setenv("COLUMNS", str(width))
    lines = run(*args, "--root", ARM).out.splitlines()
    assert lines and [line for line in lines if len(line) > width and " " in line.strip()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command):
    result = run(command, "--help")
    assert result.status == 0 and f"pmuscan {command}" in result.out.partition("examples:")[2]
    assert f"  {command} " in run("--help").out


def test_version():
    assert run("--version").out == f"pmuscan {pmuscan.__version__}\n"


def on_terminal(*args, **env):
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, *map(str, args)], stdout=theirs, env=os.environ | {"TERM": "xterm"} | env, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        return screen.read(4096)


def test_colour_only_on_a_terminal():
    assert b"\x1b[1m" in on_terminal("pmus", "--root", VM)
    assert b"\x1b" not in on_terminal("pmus", "--root", VM, NO_COLOR="1")
    assert "\x1b" not in run("pmus", "--root", VM).out


def test_a_tables_text_stays_text_and_json_is_the_same_in_every_locale(tmp_path):
    catalog = write_files(tmp_path, {"t.json": [event("odd", BriefDescription="é\x1b[2J")]}) / "t.json"
    args = ["list", "odd", "--root", str(SERVER), "--catalog", str(catalog)]
    assert "é\\x1b[2J" in run(*args).out
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    assert b"\\xe9" in subprocess.check_output([*COMMAND, *args], env=ascii_only)
    assert subprocess.check_output([*COMMAND, *args, "--json"], env=ascii_only) == run(*args, "--json").out.encode()


@pytest.mark.parametrize("extra", [[], ["--json"]])
def test_a_closed_pipe_is_silent(extra):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "list", "--root", SERVER, *extra], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("command", ["stat", "plan", "list", "cpus", "lint", "diff"])
def test_the_help_ends_with_the_machine_and_the_catalogs(command):
    *own, shared, examples = run(command, "--help").out.split("\n\n")
    assert shared.startswith("machine and catalogs:") and "--catalog PATH" in shared and "--json" in "".join(own[1:])
    assert examples.startswith("examples:")


def test_the_overview_groups_every_command_with_list_and_stat_first():
    groups = [group.splitlines()[1:] for group in run("--help").out.split("\n\n")[2:-2]]
    assert [group[0].split()[0] for group in groups[:2]] == ["list", "stat"]
    assert [line.split()[0] for group in groups for line in group] == list(COMMANDS)


@pytest.mark.parametrize(
    ("line", "level", "command"),
    [
        ("--topdown ./app 2", 1, "./app 2"),
        ("--topdown 2 ./app", 2, "./app"),
        ("--topdown 7z --topdown x", 1, "7z --topdown x"),
        ("--topdown=3 app --topdown x", 3, "app --topdown x"),
        ("app --topdown x", None, "app --topdown x"),
        ("--topdown", 1, ""),
    ],
)
def test_topdown_leaves_the_command_alone(line, level, command):
    stat.configure(parser := Parser())
    found = parser.parse(line.split())
    assert (found["topdown"], found["command"]) == (level, command.split())
