import os

import pytest
from support import ARM, DEVICES, HYBRID, SERVER, VM, configs, copy_tree, run, write_files, write_pmus

import pmuscan
from pmuscan import limits


def test_hybrid_core_pmus_have_their_own_cpus_caps_and_formats():
    machine = pmuscan.scan(HYBRID)
    core, atom = machine.pmus["cpu_core"], machine.pmus["cpu_atom"]
    assert (machine.arch, machine.cpuid) == ("x86_64", "GenuineIntel-6-BD-1")
    assert (core.type, core.kind, core.cpus) == (4, "core", (0, 1, 2, 3))
    assert (atom.type, atom.kind, atom.cpus) == (10, "core", (4, 5, 6, 7))
    assert core.branch_counters == pmuscan.BranchCounters(nr=4, width=2)
    assert "frontend" in core.formats and "frontend" not in atom.formats
    assert machine.pmus["msr"].branch_counters is None
    assert machine.warnings == []


def test_kinds_aliases_and_identifiers():
    arm, server = pmuscan.scan(ARM), pmuscan.scan(SERVER)
    kinds = {name: arm.pmus[name].kind for name in ("armv8_cortex_x1", "arm_spe_1", "arm_cmn_0", "software")}
    assert kinds == {"armv8_cortex_x1": "core", "arm_spe_1": "other", "arm_cmn_0": "uncore", "software": "other"}
    assert arm.pmus["arm_cmn_0"].identifier == "43405"
    assert server.pmus["uncore_imc_1"].alias == "uncore_type_6_1"
    assert server.pmus["cpu"].cpus == tuple(range(8))
    assert [name for name in server.pmus if "cha" in name] == [f"uncore_cha_{n}" for n in (0, 1, 2, 10)]


def test_sysfs_event_details(tmp_path):
    files = {"type": "9", "format/event": "config:0-7", "format/chip": "config1:0-3", "events/E": "event=1,chip=?\n"}
    files |= {"events/E.scale": "2.5e-3", "events/E.unit": "MiB", "events/E.per-pkg": "1", "events/E.snapshot": "1"}
    files["ali_drw_pmu_identifier"] = "ali_drw_pmu"
    pmu = pmuscan.scan(write_pmus(tmp_path, {f"p/{name}": text for name, text in files.items()})).pmus["p"]
    assert pmu.events == {"E": pmuscan.SysfsEvent("E", "event=1,chip=?", 0.0025, "MiB", True, True)}
    assert pmu.events["E"].parameters == ("chip",)
    assert pmu.identifier == "ali_drw_pmu"


def test_intel_pt_caps_are_hex():
    assert pmuscan.scan(HYBRID).pmus["intel_pt"].number_cap("mtc_periods") == 0x249


def test_each_arm_core_pmu_has_its_own_cpu_id():
    machine = pmuscan.scan(ARM)
    assert machine.cpuid == "0x00000000412fd050"
    assert machine.cpuid_of(machine.pmus["armv8_cortex_x1"]) == "0x00000000411fd440"


ARM_INFO = (
    "processor : 0\nCPU implementer : 0x41\nCPU architecture: 8\nCPU variant : 0x3\nCPU part : 0xd0c\nCPU revision : 1"
)
S390 = {
    "proc/cpuinfo": "vendor_id : IBM/S390",
    "proc/sysinfo": "Manufacturer: IBM  \nType: 3931\nModel: 704    A01\nModel Capacity: 704 1",
    "proc/service_levels": "CPU-MF: Counter facility: version=3.7 authorization=002f",
}


@pytest.mark.parametrize(
    ("files", "arch", "cpuid"),
    [
        ("vendor_id : AuthenticAMD\ncpu family : 25\nmodel : 17\nstepping : 10", "x86_64", "AuthenticAMD-25-11-A"),
        ("\ufeffvendor_id : A\r\ncpu family : 6\r\nmodel : 1\r\nstepping : unknown\r\nflags : fpu", "i686", "A-6-1"),
        (ARM_INFO, "aarch64", "0x00000000413fd0c1"),
        ("cpu : POWER10 (architected)\nrevision : 2.0 (pvr 0080 0200)", "ppc64le", "0x00800200"),
        ("cpu : POWER9 (architected)\nrevision : 2.0 (pvr 0080 0200)", "ppc64le", "0x00ffffff"),
        ("isa : rv64imac\nmvendorid : 0x489\nmarchid : 0x7\nmimpid : 0x1", "riscv64", "0x489-0x7-0x1"),
        (S390, "s390x", "IBM,3931,704,A01,3.7,002f"),
        ({}, None, None),
    ],
)
def test_architecture_and_cpu_id_come_from_the_tree_alone(tmp_path, files, arch, cpuid):
    write_files(tmp_path, files if isinstance(files, dict) else {"proc/cpuinfo": files})
    machine = pmuscan.scan(write_pmus(tmp_path, {"software/type": "1"}))
    assert (machine.arch, machine.cpuid) == (arch, cpuid)


@pytest.mark.parametrize("inside", ["", "sys", DEVICES])
def test_a_root_may_be_any_of_three_folders(inside):
    machine = pmuscan.scan(HYBRID / inside)
    assert (machine.cpuid, len(machine.pmus)) == ("GenuineIntel-6-BD-1", 10)


def test_a_devices_folder_by_itself_takes_nothing_from_the_host(tmp_path):
    machine = pmuscan.scan(write_files(tmp_path / "pmus", {"p/type": "7"}))
    assert (list(machine.pmus), machine.arch, machine.cpuid, machine.online_cpus) == (["p"], None, None, None)


def test_environment(monkeypatch):
    monkeypatch.setenv("SYSFS_PATH", str(SERVER / "sys"))
    monkeypatch.setenv("PERF_CPUID", "GenuineIntel-6-55-4")
    assert "uncore_cha_10" in pmuscan.scan().pmus
    assert pmuscan.scan().cpuid == "GenuineIntel-6-55-4"
    assert pmuscan.scan(SERVER).cpuid == "GenuineIntel-6-8F-8"
    assert pmuscan.scan(cpuid="GenuineIntel-6-2A-1").cpuid == "GenuineIntel-6-2A-1"


@pytest.mark.skipif(not os.path.isdir(f"/{DEVICES}"), reason="this kernel has no perf events")
def test_the_running_machine():
    machine = pmuscan.scan()
    assert sorted(machine.pmus) == sorted(os.listdir(f"/{DEVICES}"))
    assert (machine.arch, machine.path) == (os.uname().machine, None)
    assert machine.pmus["software"].type == 1


def test_files_are_read_once_and_a_new_scan_sees_changes(tmp_path):
    root = copy_tree(SERVER, tmp_path / "m")
    machine = pmuscan.scan(root)
    assert configs(machine, "instructions") == {"cpu": 0xC0}
    write_pmus(root, {"cpu/events/instructions": "event=0x11"})
    assert configs(machine, "instructions") == {"cpu": 0xC0}
    assert configs(pmuscan.scan(root), "instructions") == {"cpu": 0x11}


@pytest.mark.parametrize("text", ["4", "4\n\0\0\0", "\ufeff4\r\n", " 4 \n"])
def test_padding_changes_nothing(tmp_path, text):
    machine = pmuscan.scan(write_pmus(tmp_path, {"cpu/type": text}))
    assert (machine.pmus["cpu"].type, machine.warnings) == (4, [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("msr/type", "four", "expected a decimal or 0x number"),
        ("msr/type", None, "missing"),
        ("msr/type", str(1 << 32), "32 bits"),
        ("power/cpumask", "3-1", "runs backwards"),
        ("power/cpumask", "0-99999999", f"limit of {limits.CPUS}"),
        ("msr/format/x", "config:60-64", "within 0-63"),
        ("msr/format/x", "config9:0", "not one of the config words"),
        ("msr/events/x", "event=zz", "expected terms"),
        ("msr/events/x", "umask=1", "has no format file"),
        ("power/events/energy-pkg.scale", "nan", "positive number"),
        ("cpu_core/caps/branch_counter_nr", "many", "expected a decimal"),
        ("msr/identifier", b"\xff\xfe", "not UTF-8"),
        ("msr/caps/big", "x" * (limits.SYSFS_FILE_BYTES + 1), "limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_costs_one_warning_and_the_rest_is_scanned(tmp_path, name, content, cause):
    root = copy_tree(HYBRID, tmp_path / "m", {name: content})
    result = run("show", name.partition("/")[0], "--root", root, "--json")
    (warning,) = result.err.splitlines()
    assert f"{root}/{DEVICES}/{name}" in warning and cause in warning
    assert result.status == 0
    assert configs(pmuscan.scan(root), "cpu_atom/instructions/") == {"cpu_atom": 0xC0}


def test_special_files_and_bad_links_do_not_hang_a_scan(tmp_path):
    devices = copy_tree(VM, tmp_path / "m") / DEVICES
    os.mkfifo(devices / "msr/alias")
    os.mkfifo(devices / "fifo")
    (devices / "msr/identifier").symlink_to("/dev/zero")
    (devices / "msr/caps").symlink_to("caps")
    (devices / "loop").symlink_to("loop")
    (devices / "gone").symlink_to("../nowhere")
    (devices / "host").symlink_to("/sys/devices/software")
    result = run("pmus", "--root", tmp_path / "m", "--json")
    assert [pmu["name"] for pmu in result.json["pmus"]] == ["breakpoint", "msr", "software", "tracepoint"]
    named = [line.split(": ")[2].removeprefix(f"{devices}/") for line in result.err.splitlines()]
    assert sorted(named) == ["fifo", "gone", "host", "loop", "msr/alias", "msr/caps", "msr/identifier"]


def test_a_pmu_whose_cpus_are_offline_is_shown_and_warns_on_encoding(tmp_path):
    root = copy_tree(HYBRID, tmp_path / "m", {"cpu_atom/cpus": "\n"})
    assert "all offline" in run("pmus", "--root", root).out
    atom, core = pmuscan.scan(root).encode("cycles")
    assert (atom.cpus, core.warnings) == ((), ())
    assert "offline" in atom.warnings[0]


def test_an_unknown_cpu_keeps_sysfs_and_generic_events():
    result = run("list", "--root", HYBRID, "--cpuid", "GenuineIntel-6-FF-0", "--json")
    assert {"mem-loads", "cycles"} <= {row["EventName"] for row in result.json}
    (warning,) = result.err.splitlines()
    assert "GenuineIntel-6-FF-0" in warning


def test_too_many_pmus_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "PMUS", 5)
    with pytest.raises(pmuscan.RootError, match="10 PMUs are past the limit of 5"):
        pmuscan.scan(HYBRID)


@pytest.mark.parametrize(("name", "cause"), [("absent", "no such file or folder"), ("", "not a machine")])
def test_an_unusable_root(tmp_path, name, cause):
    result = run("pmus", "--root", tmp_path / name)
    assert result.status == 2 and cause in result.err and str(tmp_path) in result.err
