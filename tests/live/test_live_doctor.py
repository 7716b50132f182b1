import errno
import os
import sys

import pytest
from support import HYBRID, VM, run

import pmuscan
from pmuscan.live import probe
from pmuscan.live import syscall
from pmuscan.live.conditions import Conditions


def findings(*specs, **machine):
    return {(f.check, f.status): f for f in pmuscan.scan({"extends": str(HYBRID), **machine}).doctor(*specs)}


def status(text):
    return {"files": {"proc/self/status": text}}


@pytest.mark.parametrize(
    ("machine", "key", "cause"),
    [
        ({}, ("core-pmu", "ok"), "cpu_atom, cpu_core"),
        ({"pmus": {"cpu_*": None}}, ("core-pmu", "error"), "lacks the driver"),
        ({"pmus": {"cpu_*": None}, "hypervisor": True}, ("core-pmu", "error"), "hypervisor gives it no PMU"),
        ({}, ("paranoid", "warning"), "counting in the kernel"),
        ({"sysctl": {"perf_event_paranoid": -1}}, ("paranoid", "ok"), "any user"),
        ({"sysctl": {"perf_event_paranoid": 4}}, ("paranoid", "error"), "distribution patches"),
        (status("CapEff:\t0000004000000000"), ("paranoid", "ok"), "CAP_PERFMON"),
        (status("Seccomp:\t2"), ("seccomp", "warning"), "seccomp filter"),
        ({}, ("nmi-watchdog", "warning"), "hold a counter"),
        ({"offline": "7"}, ("offline-cpus", "warning"), "CPUs 7 are offline"),
        ({"offline": "4-7"}, ("offline-cpus", "warning"), "all CPUs of cpu_atom"),
        (status("Cpus_allowed_list:\t0-1"), ("cpuset", "warning"), "never runs on cpu_atom"),
        ({"cpuid": "GenuineIntel-6-FF-0"}, ("unknown-cpu", "warning"), "GenuineIntel-6-FF-0"),
    ],
)
def test_findings(machine, key, cause):
    found = findings(**machine)[key]
    assert cause in found.cause
    assert (found.remedy == "none needed") == (found.status == "ok")


def test_capabilities_in_a_user_namespace_do_not_count():
    files = {"proc/self/status": "CapEff: ffffffffff", "proc/self/uid_map": "0 1000 1"}
    assert ("paranoid", "warning") in findings(files=files)


def test_a_fake_root_opens_nothing(monkeypatch):
    monkeypatch.setattr(syscall, "perf_event_open", lambda *args: pytest.fail("opened"))
    assert "not opened" in findings("cycles")["spec", "note"].cause
    assert run("doctor", "cs", "--root", VM).status == 0
    result = run("doctor", "cycles", "--root", VM, "--json")
    assert result.status == 1 and "hypervisor" in result.json[-1]["cause"]


def kernel(monkeypatch, refusal):
    calls = []

    def fake_open(attr, pid, cpu, group):
        calls.append((pid, cpu, group >= 0))
        if number := refusal(attr):
            raise OSError(number, "refused")
        return os.open(os.devnull, os.O_RDONLY)

    monkeypatch.setattr(syscall, "perf_event_open", fake_open)
    return calls


USER = Conditions(paranoid=2, privileged=False, seccomp=False, nmi_watchdog=False, hypervisor=False, allowed_cpus=None)


@pytest.mark.parametrize(
    ("spec", "refusal", "conditions", "words"),
    [
        ("cycles", lambda attr: 0 if attr[40] & 0x20 else errno.EACCES, USER, "add :u, which works"),
        ("energy-pkg", lambda attr: errno.EACCES, USER, "an uncore event needs 0 or less"),
        ("cycles", lambda attr: errno.EPERM, USER._replace(seccomp=True), "seccomp"),
        ("cycles", lambda attr: errno.EACCES, USER._replace(privileged=True), "security module"),
        ("cycles", lambda attr: errno.ENOENT, USER, "does not support"),
    ],
)
def test_errno_is_interpreted(monkeypatch, spec, refusal, conditions, words):
    kernel(monkeypatch, refusal)
    (found,) = probe.probe(spec, pmuscan.scan(HYBRID).encode(spec), conditions)
    assert found.status == "error" and words in f"{found.cause} {found.remedy}"


def test_groups_are_opened_together_and_uncore_events_on_their_cpu(monkeypatch):
    calls = kernel(monkeypatch, lambda attr: 0)
    events = pmuscan.scan(HYBRID).encode("cpu_core/topdown-retiring/,energy-pkg")
    assert [found.status for found in probe.probe("spec", events, USER)] == ["ok"]
    assert calls == [(0, -1, False), (0, -1, True), (-1, 0, False)]


def test_our_own_attr_bytes_count_on_this_kernel():
    machine = pmuscan.scan()
    try:
        descriptor = syscall.perf_event_open(bytes(machine.encode("task-clock:u")[0].attr))
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.ENOSYS):
            raise
        pytest.skip(f"perf_event_open is not allowed here: {error}")
    with open(descriptor, "rb", buffering=0) as counter:
        sum(range(100_000))
        assert int.from_bytes(counter.read(8), sys.byteorder) > 0
    assert machine.doctor("task-clock:u")[-1].status == "ok"
    assert machine.doctor("software/config=99/u")[-1].errno == "ENOENT"
