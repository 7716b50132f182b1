import json
import os
import shutil
import subprocess

import pytest
from support import ARM, DEVICES, HYBRID, PROJECT, SERVER, VM, configs, copy_tree, run, write_files

import pmuscan
from pmuscan.testing import diff

ROOTS = [HYBRID, SERVER, ARM, VM, *(f"preset:{name}" for name in pmuscan.presets())]
MACHINE = """\
cpuid: {0-1: 0x410fd050, 2-3: 0x411fd440}
cpus: 0-3
pmus:
  armv8_little: {cpus: 0-1, formats: &core {event: "config:0-15"}}
  armv8_big: {cpus: 2-3, formats: *core, caps: {slots: 0x0a}}
  ddr_{0..2,5}:
    type: 40
    cpumask: 0
    identifier: 0x00000030
    formats:
      event: config:0-7,32-35
    events:
      reads: {terms: event=0x101, scale: 6.4e-5, unit: MB, per-pkg: true}
  mesh_0: {cpumask: 0, identifier: 43401}
  mesh_1: {cpumask: 0, identifier: 43e03}
"""


def answers(root):
    return [run(*command, "--root", root, "--json") for command in (["pmus"], ["list"], ["list", "*:*"])]


def from_text(tmp_path, text, name="m.yaml"):
    return pmuscan.scan(write_files(tmp_path, {name: text}) / name)


@pytest.mark.parametrize("root", ROOTS, ids=lambda root: os.path.basename(root))
def test_original_snapshot_and_tree_give_the_same_answers(tmp_path, root):
    assert run("snapshot", "--root", root, "-o", tmp_path / "s").status == 0
    assert run("tree", "--root", tmp_path / "s", "-o", tmp_path / "tree").status == 0
    original = answers(root)
    assert original[0].err == original[1].err == ""
    for copy in (tmp_path / "s", tmp_path / "tree"):
        assert [result.out for result in answers(copy)] == [result.out for result in original]
    assert pmuscan.scan(tmp_path / "tree").snapshot() == (tmp_path / "s").read_text()


def test_a_snapshot_of_this_machine(tmp_path):
    machine = pmuscan.scan()
    machine.write_snapshot(tmp_path / "s")
    assert diff(machine, pmuscan.scan(tmp_path / "s")) == []
    assert pmuscan.scan().snapshot() == (tmp_path / "s").read_text()


def test_a_snapshot_holds_no_host_name_or_serial_number(tmp_path):
    private = {
        "proc/cpuinfo": "processor : 0\nCPU implementer : 0x41\n\nSerial : SECRET\n",
        "proc/sysinfo": "Manufacturer: IBM\nSequence Code: SECRET\nLPAR Name: SECRET",
        "proc/sys/kernel/hostname": "SECRET",
        "sys/firmware/acpi/tables/NFIT": "SECRET",
        f"{DEVICES}/arm_cmn_0/uevent": "SECRET",
        "sys/kernel/tracing/events/probe_SECRET/main/id": "1",
    }
    text = pmuscan.scan(write_files(copy_tree(ARM, tmp_path / "m"), private)).snapshot()
    assert "SECRET" not in text and "NFIT =" in text and "Manufacturer: IBM" in text


def test_a_tree_has_the_kernels_links(tmp_path):
    pmuscan.scan(SERVER).write_tree(tmp_path / "t")
    assert os.readlink(tmp_path / "t" / DEVICES / "cpu") == "../../../devices/cpu"
    assert (tmp_path / "t/sys/devices/cpu/subsystem/devices/cpu/type").read_text() == "4\n"


@pytest.mark.skipif(not shutil.which("perf") or os.uname().machine != "x86_64", reason="needs an x86 perf")
def test_the_installed_perf_reads_a_written_tree(tmp_path):
    pmuscan.scan("preset:intel-server").write_tree(tmp_path / "t")
    environment = os.environ | {"SYSFS_PATH": str(tmp_path / "t/sys")}
    assert (
        "cas_count_read"
        in subprocess.run(["perf", "list", "pmu"], env=environment, capture_output=True, text=True).stdout
    )


@pytest.mark.parametrize("command", ["snapshot", "tree"])
def test_nothing_is_overwritten_unless_asked(tmp_path, command):
    keep = write_files(tmp_path, {"snapshot": "mine", "tree/notes": "mine", "tree/sys/old": "x"})
    (keep / "tree" / DEVICES).mkdir(parents=True)
    result = run(command, "--root", VM, "-o", keep / command)
    assert result.status == 2 and "--force" in result.err
    assert (keep / "snapshot").read_text() == "mine" and (keep / "tree/sys/old").exists()
    assert run(command, "--root", VM, "-o", keep / command, "--force").status == 0
    assert "msr" in pmuscan.scan(keep / command).pmus and (keep / "tree/notes").exists()
    assert (keep / "tree/sys/old").exists() == (command == "snapshot")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[sys/../..]\nx = 1\n[end]", ":2: the path 'sys/../..' does not stay inside"),
        ("[/etc]\nx = 1\n[end]", "does not stay inside"),
        ("[sys]\n\\x2e\\x2e/\\x2e\\x2e/x = 1\n[end]", "does not stay inside"),
        ("[etc]\nx = 1\n[end]", "does not stay inside"),
        ("[sys]\na = 1\na/b = 2\n[end]", "both a file and a folder"),
        ("[sys]\na = 1\na = 2\n[end]", ":4: sys/a is given twice"),
        ("[sys]\nwhat\n[end]", ":3: expected"),
        ("[sys]\na = 1\n", "cut short"),
    ],
)
def test_a_bad_snapshot_writes_nothing(tmp_path, body, cause):
    write_files(tmp_path, {"in/s": f"pmuscan-snapshot 1\n{body}"})
    result = run("tree", "--root", tmp_path / "in/s", "-o", tmp_path / "in/out")
    assert result.status == 2 and cause in result.err
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "s"]


@pytest.mark.parametrize("text", ["pmuscan-snapshot 2\nanything", "version: 2\nnew_key: 1"])
def test_a_newer_format_says_so(tmp_path, text):
    with pytest.raises(pmuscan.RootError, match="from a newer pmuscan"):
        from_text(tmp_path, text)


def test_files_of_format_1_open():
    stored = PROJECT / "testdata/formats"
    snapshot, described = pmuscan.scan(stored / "machine-1.snapshot"), pmuscan.scan(stored / "machine-1.yaml")
    assert diff(snapshot, described) == []
    assert configs(snapshot, "reads") == {"ddr_0": 0x100000001, "ddr_1": 0x100000001}


def test_a_yaml_machine(tmp_path):
    machine = from_text(tmp_path, MACHINE)
    assert (machine.arch, machine.cpuid_of(machine.pmus["armv8_big"])) == ("aarch64", "0x00000000411fd440")
    assert [machine.pmus[name].identifier for name in ("ddr_5", "mesh_0", "mesh_1")] == ["0x00000030", "43401", "43e03"]
    assert machine.pmus["armv8_big"].caps == {"slots": "0x0a"}
    events = machine.encode("reads")
    assert [(e.pmu.name, e.attr.type) for e in events] == [("ddr_0", 40), ("ddr_1", 41), ("ddr_2", 42), ("ddr_5", 43)]
    assert (events[0].attr.config, events[0].scale, events[0].per_pkg) == (0x100000001, 6.4e-5, True)
    assert len({pmu.type for pmu in machine.pmus.values()}) == len(machine.pmus)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("cpuid:", "CPUID:").replace("cpumask:", "CpuMask:").replace("43401}", "43401,}"),
    ],
    ids=["bom-crlf", "utf-16", "case-comma"],
)
def test_files_as_people_save_them(tmp_path, saved):
    clean = from_text(tmp_path, MACHINE).snapshot()
    assert from_text(tmp_path, saved(MACHINE)).snapshot() == clean
    if "CPUID" not in str(saved(MACHINE)):
        assert from_text(tmp_path, saved(clean), "s").snapshot() == clean


@pytest.mark.parametrize(
    "cpuid", ["AuthenticAMD-25-11-1", "0x00800200", "IBM,3931,704,A01,3.7,002f", "0x489-0x8000000000000007-0x4210427"]
)
def test_every_kind_of_cpu_id(tmp_path, cpuid):
    pmus = {"cpum_cf" if "IBM" in cpuid else "cpu": {"formats": {"event": "config:0-63"}}}
    machine = from_text(tmp_path, json.dumps({"cpuid": cpuid, "pmus": pmus}), "m.json")
    assert machine.cpuid == cpuid
    assert any(info.source == "table" for info in machine.events())


def test_extends_changes_and_removes_parts(tmp_path):
    pmuscan.scan("preset:intel-hybrid").write_snapshot(tmp_path / "laptop.snapshot")
    text = """\
extends: laptop.snapshot
offline: 0,4-7
pmus:
  intel_pt: null
  uncore_*: null
  cpu_core:
    caps: {branch_counter_nr: null, max_precise: 1}
    events: {slots: null}
"""
    machine = from_text(tmp_path, text)
    core = machine.pmus["cpu_core"]
    assert (machine.online_cpus, core.cpus, machine.pmus["cpu_atom"].cpus) == ((1, 2, 3), (1, 2, 3), ())
    assert machine.pmus["power"].cpus == (1,)
    assert (core.branch_counters, core.caps["max_precise"], "slots" in core.events) == (None, "1", False)
    assert not machine.find_pmus("uncore_*") and "intel_pt" not in machine.pmus


BOMB = "files:\n  a: &a0 [x, x]\n" + "".join(f"  a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cpus: 0-3\npmsu: {}", ":2: pmsu: unknown key; did you mean pmus?"),
        ("pmus:\n  cpu:\n    format: {}", ":3: pmus > cpu > format: unknown key; did you mean formats?"),
        ("pmus:\n  cpu:\n    formats:\n      event: bits", ":4: pmus > cpu > formats > event: expected a format"),
        ("cpus: 0-3\ncpus: 0-7", ":2: duplicate key 'cpus', first given on line 1"),
        ("pmus:\n  p: {events: {a: event=1,umask=2}}", ":2: 'umask=2' has no value; inside { }, quote"),
        ("cpus:\xa00-1\npmus: {}", "a no-break space"),
        ("cpus: 8", "such as 0-7"),
        ("cpus: 0-9999999", "limit of 32768"),
        ("cpus: 0-2\nthreads: 2", "do not divide"),
        ("cpus: 0-3\noffline: 4", "has no CPUs 4"),
        ("cpuid: Skylake", "is no CPU id"),
        ("cpuid: 0x410fd050\narch: x86_64", "not of x86_64"),
        ("pmus:\n  u_{0..99999999999}: {}", ":2: pmus > u_{0..99999999999}: expands past the limit"),
        ("pmus:\n  u_{0..999}_{0..999}: {}", "expands past the limit"),
        ("pmus:\n  a: {type: 7}\n  b: {type: 7}", "already the type of a"),
        ("pmus:\n  ../x: {}", "cannot be a file's name"),
        ("extends: preset:vm-no-pmu\npmus:\n  mrs: null", "there is no mrs"),
        ("extends: preset:intel-hybird", "did you mean intel-hybrid?"),
        ("extends: m.yaml", ":1: extends: a cycle: m.yaml > m.yaml"),
        ("cpus: 0\nfiles: {../x: 1}", "does not stay inside"),
        ("pmus:\n\tcpu: {}", ":2: indented with a tab"),
        ("cpus: !!python/object/apply:os.getcwd []", "is not allowed"),
        ("cpus: " + "[" * 100, "nested deeper"),
        (BOMB, "aliases expand past the limit"),
        ("", "neither a snapshot"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_machine_names_file_line_and_key(tmp_path, text, cause):
    with pytest.raises(pmuscan.RootError) as refusal:
        from_text(tmp_path, text)
    assert str(refusal.value).startswith(str(tmp_path / "m.yaml")) and cause in str(refusal.value)


def test_a_dicts_identifier_must_be_text():
    with pytest.raises(pmuscan.RootError, match="must be text"):
        pmuscan.scan({"pmus": {"ddr": {"identifier": 0x30}}})


def test_presets_are_listed():
    assert [row["name"] for row in run("presets", "--json").json] == [
        "amd-server", "arm-big-little", "arm-server", "intel-hybrid", "intel-server", "vm-no-pmu"
    ]  # fmt: skip
