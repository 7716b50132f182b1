import io
import subprocess
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from perfdata_builder import N1, NO_PMU, Builder
from support import ARM, COMMAND, DEVICES, HYBRID, PROJECT, SERVER, VM, run, write_files, write_pmus

import pmuscan
from pmuscan import perfdata
from pmuscan.abi.cpulist import format_cpus
from pmuscan.perfdata import Feature, feature_bytes, machine_bytes, machine_document, read_header, spe_record

CPUS = "sys/devices/system/cpu"
MIDR = CPUS + "/cpu{}/regs/identification/midr_el1"
ARCH = "proc/sys/kernel/arch"


def machine_of(folder, files, pmus, **options):
    return pmuscan.scan(write_pmus(write_files(folder, files), pmus), **options)


def read_back(machine):
    header = read_header(io.BytesIO(machine_bytes(machine)))
    assert header.warnings == ()
    return header


@pytest.mark.parametrize("root", [HYBRID, SERVER, ARM, VM], ids=lambda root: root.name)
def test_a_written_file_reads_back_as_the_machine(tmp_path, root):
    machine, path = pmuscan.scan(root), tmp_path / "pmu.data"
    result = run("meta", "write", "--root", root, "-o", path, "--json")
    assert (result.status, result.err, result.json["bytes"]) == (0, "", path.stat().st_size)
    assert path.read_bytes() == machine_bytes(machine)
    shown = run("meta", "show", path, "--json").json
    assert shown == machine_document(machine)
    assert shown["pmu_mappings"] == {name: pmu.type for name, pmu in machine.pmus.items()}
    assert shown.get("pmu_caps", {}) == {name: pmu.caps for name, pmu in machine.pmus.items() if pmu.caps}
    assert (shown["arch"], shown["nr_cpus_online"]) == (machine.arch, len(machine.online_cpus))
    assert ("arm_spe" in shown) == result.json["arm_spe"] == (root == ARM)
    assert max(map(len, run("meta", "show", path).out.splitlines())) <= 80


@pytest.mark.parametrize("order", ["little", "big"])
def test_the_bytes_of_each_feature(order):
    machine, builder = pmuscan.scan(HYBRID), Builder(order)
    wanted = builder.features(
        pmus={name: pmu.type for name, pmu in machine.pmus.items()},
        hybrid={"cpu_atom": "4-7", "cpu_core": "0-3"},
        caps={name: machine.pmus[name].caps for name in ("cpu_atom", "cpu_core", "intel_pt")},
    )
    del wanted[Feature.HOSTNAME]
    assert feature_bytes(machine, order) == wanted | {Feature.NRCPUS: builder.pack("II", 8, 8)}
    server = pmuscan.scan(SERVER)
    assert feature_bytes(server, order)[Feature.CPU_PMU_CAPS] == builder.pairs(server.pmus["cpu"].caps)
    assert spe_record(server) is None


def test_every_online_cpu_is_bound_to_its_own_spe_pmu(tmp_path):
    files = {ARCH: "aarch64", f"{CPUS}/online": "0,2-3", f"{CPUS}/present": "0-3,7"}
    pmus = {"arm_spe_0/type": "13", "arm_spe_0/cpumask": "1-2", "arm_spe_0/caps/min_interval": "256"}
    pmus |= {"arm_spe_1/type": "14", "arm_spe_1/cpumask": "3", "arm_spe_1/caps/event_filter": "0xffff00000000f0aa"}
    machine = machine_of(tmp_path, files | {MIDR.format(cpu): f"{N1 + cpu:#x}" for cpu in (0, 2, 3)}, pmus)
    wanted = [(0, N1, NO_PMU, 0, 0), (2, N1 + 2, 13, 256, 0), (3, N1 + 3, 14, 0, 0xFFFF00000000F0AA)]
    assert spe_record(machine) == Builder().spe(wanted)
    assert spe_record(machine, "big") == Builder("big").spe(wanted)
    header = read_back(machine)
    assert (header.nr_cpus_online, header.nr_cpus_available, machine.warnings) == (3, 8, [])


def test_a_cap_that_is_wider_than_its_word_is_warned_of(tmp_path):
    pmus = {"arm_spe_0/type": "13", "arm_spe_0/cpumask": "0", "arm_spe_0/caps/event_filter": hex(1 << 64)}
    machine = machine_of(tmp_path, {f"{CPUS}/online": "0"}, pmus, cpuid=f"{N1:#018x}")
    assert read_back(machine).arm_spe.cpus[0].event_filter == 0 and "64 bits" in machine.warnings[0]


@pytest.mark.parametrize(("last", "written"), [(1168, True), (1169, False)])
def test_a_record_has_room_for_1169_cpus(tmp_path, last, written):
    pmus = {"arm_spe_0/type": "13", "arm_spe_0/cpumask": f"0-{last}"}
    machine = machine_of(tmp_path, {f"{CPUS}/online": f"0-{last}"}, pmus, cpuid=f"{N1:#018x}")
    spe = read_back(machine).arm_spe
    if written:
        assert (spe.cpus[-1], machine.warnings) == ((1168, N1, 13, 0, 0), [])
    else:
        assert spe is None
        assert machine.warnings == ["the SPE record is left out: it holds 1 to 1169 CPUs, and the machine has 1170"]


def test_what_the_machine_does_not_tell_is_left_out_with_a_warning(tmp_path):
    pmus = {"arm_spe_0/type": "13", "arm_spe_0/cpumask": "0-1", "odd/type": "x"}
    write_pmus(tmp_path, pmus)
    result = run("meta", "write", "--root", tmp_path / DEVICES, "-o", tmp_path / "pmu.data")
    for message in ("NRCPUS is left out", "CPUID is left out", "CPUs 0-1 show no MIDR"):
        assert message in result.err
    header = read_header(tmp_path / "pmu.data")
    assert (header.nr_cpus_online, header.cpuid, header.pmu_mappings) == (None, None, {"arm_spe_0": 13})


@pytest.mark.parametrize(
    ("arch", "cpuid", "written", "order"),
    [
        ("x86_64", "GenuineIntel-6-AA-4", "GenuineIntel,6,170,4", "little"),
        ("x86_64", "AuthenticAMD-25-11", "AuthenticAMD,25,17", "little"),
        ("aarch64", "0x00000000413fd0c1", "0x00000000413fd0c1", "little"),
        ("ppc64le", "0x00800200", "128,512", "little"),
        ("ppc", "0x00800200", "128,512", "big"),
        ("s390x", "IBM,3931,704,A01,3.7,002f", "IBM,3931,704,A01,3.7,002f", "big"),
        ("riscv64", "0x489-0x8000000000000007-0x4210427", "0x489-0x8000000000000007-0x4210427", "little"),
    ],
)
def test_the_cpu_id_is_spelt_as_perf_records_it(tmp_path, arch, cpuid, written, order):
    header = read_back(machine_of(tmp_path, {ARCH: arch}, {"cpu/type": "4"}, cpuid=cpuid))
    assert (header.cpuid, header.byte_order) == (written, order)
    assert Feature.HOSTNAME in header.features  # or a perf of the other byte order reads no feature


def test_a_power_partition_in_compat_mode_records_its_real_pvr(tmp_path):
    info = "cpu : POWER9 (architected), altivec supported\nrevision : 2.0 (pvr 0080 0200)\n"
    machine = machine_of(tmp_path, {"proc/cpuinfo": info}, {"cpu/type": "4"})
    assert (machine.cpuid, read_back(machine).cpuid) == ("0x00ffffff", "128,512")


names = st.text("abz_09", min_size=1, max_size=70)
texts = st.text(st.characters(categories=["L", "N", "P"]), max_size=70) | st.sampled_from(["x" * 63, "x" * 64])
words = st.integers(0, 2**64 - 1)


@settings(max_examples=40)
@given(
    st.sampled_from(["aarch64", "aarch64_be", "ppc"]),
    st.dictionaries(
        names.map("u_".__add__), st.tuples(st.integers(0, 2**32 - 1), st.dictionaries(names, texts)), max_size=4
    ),
    st.dictionaries(st.integers(0, 300), st.tuples(words, st.sampled_from([None, 0, 1])), min_size=1, max_size=6),
    st.tuples(words, words),
)
def test_write_then_read(arch, others, cpus, spe_caps):
    files = {ARCH: arch, f"{CPUS}/online": format_cpus(cpus)} | {MIDR.format(cpu): hex(cpus[cpu][0]) for cpu in cpus}
    pmus, topology = dict(others), {}
    for number in (0, 1):
        mask = format_cpus(cpu for cpu in cpus if cpus[cpu][1] == number)
        files |= {f"{DEVICES}/arm_spe_{number}/cpumask": mask, f"{DEVICES}/core_{number}/cpus": mask}
        pmus[f"arm_spe_{number}"] = 20 + number, {"min_interval": str(spe_caps[0]), "event_filter": hex(spe_caps[1])}
        pmus[f"core_{number}"], topology[f"core_{number}"] = (30 + number, {}), mask
    pmu_files = {f"{name}/type": str(number) for name, (number, _) in pmus.items()}
    pmu_files |= {f"{name}/caps/{cap}": caps[cap] for name, (_, caps) in pmus.items() for cap in caps}
    with tempfile.TemporaryDirectory() as folder:
        header = read_back(machine_of(folder, files, pmu_files))
    assert (header.arch, header.nr_cpus_online, header.nr_cpus_available) == (arch, len(cpus), max(cpus) + 1)
    assert header.pmu_mappings == {name: number for name, (number, _) in pmus.items()}
    assert header.pmu_caps == {name: caps for name, (_, caps) in pmus.items() if caps}
    assert header.hybrid_topology == topology
    assert list(header.arm_spe.cpus) == [
        (cpu, midr, None, 0, 0) if spe is None else (cpu, midr, 20 + spe, *spe_caps)
        for cpu, (midr, spe) in sorted(cpus.items())
    ]


def test_existing_output_needs_force(tmp_path):
    path = write_files(tmp_path, {"pmu.data": "mine"}) / "pmu.data"
    refused = run("meta", "write", "--root", VM, "-o", path)
    assert (refused.status, path.read_text()) == (2, "mine")
    assert run("meta", "write", "--root", VM, "-o", path, "--force").out.startswith("Wrote")
    assert path.read_bytes().startswith(b"PERFILE2")


def test_write_to_stdout():
    done = subprocess.run([*COMMAND, "meta", "write", "--root", ARM, "-o", "-"], capture_output=True, check=True)
    assert done.stdout == machine_bytes(pmuscan.scan(ARM))
    assert run("meta", "write", "--root", ARM, "-o", "-", "--json").status == 2


def test_the_manual_lists_every_public_name():
    manual = (PROJECT / "docs" / "perfdata.md").read_text()
    assert [name for name in perfdata.__all__ if f"`{name}" not in manual] == []
