"""Slips in a YAML machine read as meant, or get a warning that names the cause."""

import pytest
from support import PROJECT, run, write_files

import pmuscan

HYBRID = "extends: preset:intel-hybrid\n"


def from_text(tmp_path, text):
    return pmuscan.scan(write_files(tmp_path, {"m.yaml": text}) / "m.yaml")


def test_a_name_in_other_case_and_a_removal_of_nothing():
    result = run("pmus", "--root", PROJECT / "testdata/field/slips.yaml", "--json")
    pmus = {pmu["name"]: pmu for pmu in result.json["pmus"]}
    assert "CPU_CORE" not in pmus and pmus["cpu_core"]["caps"]["max_precise"] == "1"
    assert result.status == 0 and "slips.yaml:6: " in result.err and "did you mean branch_counter_nr?" in result.err


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("cpus: [0, 1]", "cpus: 0-1"),
        (
            "cpus: [0-2, 3]\noffline: [1, 2]\npmus: {p: {cpus: [0, 3]}}",
            "cpus: 0-3\noffline: 1-2\npmus: {p: {cpus: '0,3'}}",
        ),
        ("cpuid: genuineintel-6-8f-8\narch: X86_64", "cpuid: GenuineIntel-6-8F-8"),
        ("cpus: 0\npmus: {CPU: {}}", "cpus: 0\npmus: {cpu: {}}"),
        ("cpus: 0\nsysctl: {Kernel.PERF_EVENT_PARANOID: 1}", "cpus: 0\nsysctl: {perf_event_paranoid: 1}"),
        (HYBRID + "pmus: {UNCORE_*: null, Intel_PT: ~}", HYBRID + "pmus: {uncore_*: null, intel_pt: null}"),
        (
            HYBRID + "pmus: {power: {formats: {EVENT: 'config:0-9'}, events: {Energy-PKG: {terms: event=7, unit: J}}}}",
            HYBRID + "pmus: {power: {formats: {event: 'config:0-9'}, events: {energy-pkg: {terms: event=7, unit: J}}}}",
        ),
        (HYBRID + "pmus: {cpu_*: {caps: {MAX_PRECISE: null}}}", HYBRID + "pmus: {cpu_*: {caps: {max_precise: null}}}"),
    ],
)
def test_reads_as_meant(tmp_path, text, clean):
    machine = from_text(tmp_path, text)
    assert (machine.snapshot(), machine.warnings) == (from_text(tmp_path, clean).snapshot(), [])


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (HYBRID + "pmus:\n  cpu_core:\n    caps:\n    # max_precise: 1", ":4: pmus > cpu_core > caps: is empty, which"),
        (HYBRID + "pmus:\n  cpu_atom:\n", "cpu_atom: is empty, which removes it"),
        (HYBRID + "pmus:\n", "pmus: is empty, so it changes nothing"),
        (HYBRID + "sysctl:\n  perf_event_paranoid:\n", "is empty, which removes it"),
        (
            HYBRID + "pmus: {cpu_core: {events: {slot: null}}}",
            "removes nothing, as the PMU has none; did you mean slots?",
        ),
        (HYBRID + "pmus: {cpu_core: {formats: {umsk: null}}}", "did you mean umask?"),
        (HYBRID + "pmus: {cpu_core: {identifier: null}}", "removes nothing"),
        (HYBRID + "pmus: {software: {caps: null}}", "removes nothing"),
        (HYBRID + "sysctl: {perf_event_paranod: null}", "did you mean perf_event_paranoid?"),
        (HYBRID + "tracepoints: {'a:b': null}", "removes nothing"),
        (HYBRID + "sysctl: {perf_event_paranod: 1}", "no such setting; did you mean perf_event_paranoid?"),
        (HYBRID + "sysctl:\n  perf_event_mlock_kb: 1,024", "without commas"),
        (
            HYBRID + "pmus: {cpu_cor: {caps: {max_precise: 1}}}",
            "adds a new PMU, which has no formats; did you mean cpu_core?",
        ),
        (HYBRID + "pmus: {cpu_core: {caps: {max_precis: 1}}}", "adds a new cap; did you mean max_precise?"),
        (HYBRID + "pmus: {cpu_core: {events: {a: umask=1}}}", "gives no code"),
        (HYBRID + "pmus: {cpu_core: {events: {a: 'event=1,event=2'}}}", "gives the term event twice"),
        (
            HYBRID + "pmus: {cpu_core: {events: {a: event=1, A: event=2}}}",
            "differs from a only in letter case",
        ),
        (HYBRID + "pmus: {power: {cpumask: 8}}", "names CPUs 8, but the machine has only 0-7"),
        (HYBRID + "cpus: 0-3", "cpus: the mask of cpu_atom, cstate_core names CPUs 4-7"),
        ("pmus: {p: {caps: {SLOTS: 1}}}", "did you mean slots?"),
        ("pmus: {p: {caps: {min_interval: '1,024'}}}", "without commas"),
        ("cpus: 0-3\ncpuid: {0-1: 0x410fd050, 2-4: 0x410fd0b0}", "names CPUs 4, but"),
        ("cpus: 0-3\ncpuid: {0-2: 0x410fd050, 2-3: 0x410fd0b0}", "replaces the id given above for CPUs 2"),
        ("cpus: 0-3\ncpuid: {0-2: 0x410fd050}", "gives CPUs 3 no id"),
        ("arch: aarch46", "did you mean aarch64?"),
        ("cpus: 0-1,023", "is read as the CPUs 0-1,23"),
        ("pmus: {Foo: {}, foo: {}}", "foo and Foo are two PMUs"),
        ("pmus: {p: {formats: {eventid: 'config:0-7', x: 'config:9'}, events: {a: x=1}}}", "it is eventid 0"),
        (HYBRID + "pmus: {cpu_core: {formats: {umsk: 'config:8-23'}}}", "adds a new format; did you mean umask?"),
        (HYBRID + "pmus: {power: {events: {energy_pkg: event=9}}}", "adds a new event; did you mean energy-pkg?"),
        (HYBRID + "pmus: {power: {events: {energy-pgk: event=9}}}", "did you mean energy-pkg?"),
        (HYBRID + "pmus: {cpu: {caps: {max_precise: 1}}}", "has no formats; did you mean cpu_core?"),
        (HYBRID + "pmus: {cpu-core: {caps: {max_precise: 1}}}", "did you mean cpu_core?"),
        ("extends: preset:intel-server\npmus: {imc_0: {identifier: a}}", "did you mean uncore_imc_0?"),
        (HYBRID + "pmus: {cpu_core: {caps: {max_precise: two}}}", "'two' is not a number"),
        (HYBRID + "sysctl: {nmi_watchdog: on}", "'on' is not a number"),
        (HYBRID + "sysctl: {osrelease: v6}", "expected a release such as"),
        (HYBRID + "sysctl: {paranoid: 3}", "did you mean perf_event_paranoid?"),
        (HYBRID + "sysctl: {nmi_watchdog: 1, kernel.nmi_watchdog: 0}", "which is the same file"),
        (HYBRID + "files: {proc/sys/kernel/perf_event_paranod: 1}", "did you mean perf_event_paranoid?"),
        (HYBRID + "tracepoints: {'a:b': '1,316'}", "without commas"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_slip_still_opens_with_one_warning(tmp_path, text, warning):
    (found,) = from_text(tmp_path, text).warnings
    assert found.startswith(f"{tmp_path}/m.yaml:") and warning in found


@pytest.mark.parametrize(
    "text",
    [
        "pmus: {uncore_imc_2: {cpumask: 0}}",
        "pmus: {'cpu_*': {formats: {frontend: null}}}",
        "pmus: {cpu_core: {caps: {new_cap: 1}, events: {raw: config=1}}}",
        "cpus: 0-3\npmus: {cpu_atom: null, cstate_core: {cpumask: 0-3}}",
        "arch: mips64",
        "pmus: {cpu_core: {formats: {umask2: 'config:40-47', xmask: 'config:48'}}}",
        "sysctl: {perf_event_paranoid: -1, osrelease: 6.1.0-9-amd64}",
    ],
)
def test_what_is_meant_gets_no_warning(tmp_path, text):
    assert from_text(tmp_path, HYBRID + text).warnings == []


def test_names_that_differ_only_in_case_are_all_kept():
    machine = pmuscan.scan({"pmus": {"Foo": {"type": 20}, "foo": {"type": 21, "caps": {"A": "1", "a": "2"}}}})
    assert (machine.pmus["Foo"].type, machine.pmus["foo"].type) == (20, 21)
    assert machine.pmus["foo"].caps == {"A": "1", "a": "2"}


def test_a_type_is_free_again_once_its_pmu_has_left_it():
    pmus = {"a": {"type": 7}, "b": {"type": 8}, "a*": None, "{b}": {"type": 7}, "c": {"type": 8}, "d": {}}
    machine = pmuscan.scan({"pmus": pmus})
    assert [machine.pmus[name].type for name in "bcd"] == [7, 8, 10]


@pytest.mark.parametrize(
    ("root", "origin"),
    [
        ("preset:vm-no-pmu", "kernel"),
        ({"extends": "preset:vm-no-pmu"}, "description"),
        ("cpu:amdzen4", "model"),
        ({"extends": "cpu:amdzen4"}, "description"),
    ],
)
def test_a_copy_remembers_that_no_kernel_made_it(tmp_path, root, origin):
    machine = pmuscan.scan(root)
    machine.write_snapshot(tmp_path / "s")
    machine.write_tree(tmp_path / "t")
    for copy in (machine, pmuscan.scan(tmp_path / "s"), pmuscan.scan(tmp_path / "t")):
        assert (copy.hardware.origin, len(copy.warnings)) == (origin, origin == "model")
