"""Against the installed perf, or the one that PMUSCAN_TEST_PERF names."""

import os
import re
import shutil
import subprocess

import pytest
from support import ARM, HYBRID, SERVER, write_files, write_pmus

import pmuscan
from pmuscan.perfdata import Feature, inject, machine_document, read_header, write_machine

PERF = shutil.which(os.environ.get("PMUSCAN_TEST_PERF", "perf"))


def perf(*args):
    return subprocess.run([PERF, *map(str, args)], capture_output=True, stdin=subprocess.DEVNULL, check=False)


@pytest.fixture(autouse=True)
def working_perf(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # perf keeps a cache and settings there
    if PERF is None or perf("version").returncode:  # some distributions install only a wrapper
        pytest.skip("perf is not installed")


def record(path, *options):
    done = perf("record", "-N", "-e", "cpu-clock:u", *options, "-o", "-" if path.suffix == ".pipe" else path, "true")
    if done.returncode:
        pytest.skip("perf cannot record here")
    if path.suffix == ".pipe":
        path.write_bytes(done.stdout)
    return path


def perf_reading(path):
    done = perf("report", "--header-only", "-I", "-i", path)
    assert done.returncode == 0, done.stderr
    text = done.stdout.decode(errors="replace")
    fields = dict(re.findall(r"^# ([\w ]+?) ?: (.*)", text, re.MULTILINE))
    caps = re.findall(r"^# (\S+) pmu capabilities: (.*=.*)", text, re.MULTILINE)
    return {
        "arch": fields["arch"],
        "cpuid": fields.get("cpuid"),
        "cpus": (int(fields["nrcpus online"]), int(fields["nrcpus avail"])),
        "types": {name: int(number) for name, number in re.findall(r"(\S+) = (\d+)", fields["pmu mappings"])},
        "caps": {pmu: dict(re.findall(r"(\w+)=([^,]*)", listed)) for pmu, listed in caps},
        "hybrid": dict(re.findall(r"^# (\S+) cpu list +: (.*)", re.sub(r"# node\d.*", "", text), re.MULTILINE)),
    }


def our_reading(path):
    header = read_header(path)
    assert header.warnings == ()
    return {
        "arch": header.arch,
        "cpuid": header.cpuid,
        "cpus": (header.nr_cpus_online, header.nr_cpus_available),
        "types": header.pmu_mappings,
        "caps": {pmu: caps for pmu, caps in (header.pmu_caps or {}).items() if caps},
        "hybrid": header.hybrid_topology or {},
    }


@pytest.mark.parametrize(("name", "options"), [("a.data", []), ("a.pipe", []), ("a.data", ["-z"])])
def test_we_read_what_perf_records_as_perf_does(tmp_path, name, options):
    path = record(tmp_path / name, *options)
    assert our_reading(path) == perf_reading(path)
    assert read_header(path).events[0] == "cpu-clock:u"


def test_we_capture_this_machine_as_perf_does(tmp_path):
    theirs, ours = read_header(record(tmp_path / "a.data")), machine_document(pmuscan.scan())
    assert (ours["arch"], ours["nr_cpus_available"]) == (theirs.arch, theirs.nr_cpus_available)
    assert ours["pmu_mappings"].items() <= theirs.pmu_mappings.items()  # perf adds PMUs of its own
    inject(machine := pmuscan.scan(), tmp_path / "a.data", tmp_path / "b.data")  # which compares the CPU ids
    assert not [warning for warning in machine.warnings if "may be wrong" in warning]


@pytest.mark.parametrize("root", [None, HYBRID, SERVER, ARM, "s390x"], ids=["live", "hybrid", "server", "arm", "s390x"])
def test_perf_reads_what_we_write(tmp_path, root):
    if root == "s390x":
        root = write_files(tmp_path / "root", {"proc/sys/kernel/arch": "s390x", "sys/devices/system/cpu/online": "0-3"})
        write_pmus(root, {"cpum_cf/type": "10", "cpum_cf/caps/made_up": "1"})
    write_machine(pmuscan.scan(root), path := tmp_path / "pmu.data")
    assert perf_reading(path) == our_reading(path)
    for command in (["report", "-D"], ["script"]):
        done = perf(*command, "-i", path)
        assert (done.returncode, done.stderr) == (0, b"")


def test_perf_reads_the_same_samples_after_inject(tmp_path):
    before, after = record(tmp_path / "a.data", "-F", "10000"), tmp_path / "b.data"
    added = inject(pmuscan.scan(HYBRID), before, after, force_cpuid=True)
    assert perf_reading(after) == our_reading(after)
    assert Feature.HYBRID_TOPOLOGY in added or read_header(before).hybrid_topology
    dumps = [perf("script", "-D", "-i", path).stdout.replace(bytes(path), b"") for path in (before, after)]
    assert b"PERF_RECORD" in dumps[0]
    assert dumps[0] == dumps[1]
