import errno
import os
import struct
import sys
from unittest import mock

import pytest
from support import ARM, HYBRID, PROJECT, VM, run, running_on

import pmuscan
from pmuscan.abi.attr import unpack_attr
from pmuscan.live import syscall
from pmuscan.live.doctor import probe
from pmuscan.live.refusals import Rights
from pmuscan.machine import Machine, modeller, open_catalogs
from pmuscan.roots.root import open_root
from pmuscan.sysfs.hardware import Hardware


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
    monkeypatch.setattr(syscall.kernel, "open", lambda *args: pytest.fail("opened"))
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

    monkeypatch.setattr(syscall.kernel, "open", fake_open)
    return calls


USER = Rights(paranoid=2, privileged=False, seccomp=False, allowed_cpus=None)


@pytest.mark.parametrize(
    ("spec", "refusal", "rights", "words"),
    [
        ("cycles", lambda attr: 0 if attr[40] & 0x20 else errno.EACCES, USER, "add :u, which works"),
        ("energy-pkg", lambda attr: errno.EACCES, USER, "an uncore event needs 0 or less"),
        ("cycles", lambda attr: errno.EPERM, USER._replace(seccomp=True), "seccomp"),
        ("cycles", lambda attr: errno.EACCES, USER._replace(privileged=True), "security module"),
        ("cycles", lambda attr: errno.ENOENT, USER, "does not support"),
    ],
)
def test_errno_is_interpreted(monkeypatch, spec, refusal, rights, words):
    kernel(monkeypatch, refusal)
    (found,) = probe(spec, pmuscan.scan(HYBRID).encode(spec), rights)
    assert found.status == "error" and words in f"{found.cause} {found.remedy}"


def test_groups_are_opened_together_and_uncore_events_on_their_cpu(monkeypatch):
    calls = kernel(monkeypatch, lambda attr: 0)
    events = pmuscan.scan(HYBRID).encode("cpu_core/topdown-retiring/,energy-pkg")
    assert [found.status for found in probe("spec", events, USER)] == ["ok"]
    assert calls == [(0, -1, False), (0, -1, True), (-1, 0, False)]


def test_an_uncore_event_is_opened_on_the_first_cpu_of_its_own_cpumask(monkeypatch):
    calls = kernel(monkeypatch, lambda attr: 0)
    machine = pmuscan.scan({"extends": str(HYBRID), "pmus": {"power": {"cpumask": "4"}}})
    probe("spec", machine.encode("energy-pkg"), USER)
    assert calls == [(-1, 4, False)]


def test_our_own_attr_bytes_count_on_this_kernel():
    machine = pmuscan.scan()
    try:
        descriptor = syscall.kernel.open(bytes(machine.encode("task-clock:u")[0].attr), 0, -1, -1)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.ENOSYS):
            raise
        pytest.skip(f"perf_event_open is not allowed here: {error}")
    with open(descriptor, "rb", buffering=0) as counter:
        sum(range(100_000))
        assert int.from_bytes(counter.read(8), sys.byteorder) > 0
    assert machine.doctor("task-clock:u")[-1].status == "ok"
    assert machine.doctor("software/config=99/u")[-1].errno == "ENOENT"


@pytest.mark.parametrize(("capabilities", "verdict"), [("4000000000", "error"), ("200000", "ok")])
def test_above_level_2_only_cap_sys_admin_helps(capabilities, verdict):
    found = findings(sysctl={"perf_event_paranoid": 3}, **status(f"CapEff: {capabilities}"))["paranoid", verdict]
    assert "CAP_SYS_ADMIN" in found.cause


def test_a_refusal_above_level_2_does_not_advise_cap_perfmon(monkeypatch):
    kernel(monkeypatch, lambda attr: errno.EACCES)
    (found,) = probe("cs", pmuscan.scan(HYBRID).encode("cs"), USER._replace(paranoid=3, privileged=True))
    assert "CAP_PERFMON is not enough" in found.remedy


def test_wsl_gets_its_own_remedy():
    first = run("doctor", "--root", PROJECT / "testdata/field/wsl2.snapshot", "--json").json[0]
    assert ".wslconfig" in first["remedy"] and "QEMU" not in first["remedy"]


def test_a_watchdog_is_no_finding_where_it_cannot_hold_a_counter():
    for root in (VM, ARM):
        found = pmuscan.scan({"extends": str(root), "sysctl": {"nmi_watchdog": 1}}).doctor()
        assert "nmi-watchdog" not in {finding.check for finding in found}


class Counters(syscall.Kernel):
    """Groups open up to `size` members, and run up to `free`."""

    def __init__(self, size=6, free=6, refusal=lambda attr: 0):
        self.size, self.free, self.refusal = size, free, refusal
        self.members, self.attrs, self.cpus = {}, [], {0, 1}

    def open(self, attr, pid, cpu, group):
        self.attrs.append(unpack_attr(attr, "little"))
        if number := self.refusal(self.attrs[-1]) or (errno.EINVAL if self.members.get(group, 0) == self.size else 0):
            raise OSError(number, "refused")
        self.members[len(self.attrs)] = 1
        if group >= 0:
            self.members[group] += 1
        return len(self.attrs)

    def switch(self, leaders, on):
        return lambda: None

    def read(self, descriptor, size):
        return struct.pack("4Q", 1, 1, self.members[descriptor] <= self.free, 0)

    def close(self, descriptor):
        del self.members[descriptor]

    def move_to(self, cpus):
        before, self.cpus = self.cpus, set(cpus)
        return before


def live_doctor(counters, *specs, root=HYBRID, **options):
    root = open_root(root if isinstance(root, dict) else str(root), modeller([]))._replace(live=True)
    with running_on(counters):
        found = Machine(root, open_catalogs((), builtin=True, user_catalogs=False), ask_kernel=False).doctor(
            *specs, **options
        )
    assert not counters.members and counters.cpus == {0, 1}
    return found


@pytest.mark.parametrize(
    ("free", "verdict", "words"), [(6, "ok", "holds no counter"), (5, "warning", "holds a"), (0, "warning", "may hold")]
)
def test_a_full_group_tells_whether_the_watchdog_holds_a_counter(free, verdict, words):
    (found,) = [finding for finding in live_doctor(Counters(free=free)) if finding.check == "nmi-watchdog"]
    assert found.status == verdict and words in found.cause


def test_a_precise_event_is_tried_with_a_period():
    counters = Counters(refusal=lambda attr: errno.EINVAL if attr.precise_ip and not attr.sample_period else 0)
    found = live_doctor(counters, "cpu_core/cycles/pp")[-1]
    assert found.status == "ok" and "given a period" in found.cause


def test_the_running_machine_needs_no_proc():
    root = {"pmus": {"software": {"type": 1}}}
    assert live_doctor(Counters(), root=root)[-1].status == "ok"


def test_all_sums_up_the_refusals_by_cause():
    def refusal(attr):
        if attr.config1:
            return errno.ENXIO
        return 0 if attr.exclude_kernel else errno.EACCES

    *causes, totals = [f for f in live_doctor(Counters(refusal=refusal), all_events=True) if f.check == "all-events"]
    by_errno = {finding.errno: finding for finding in causes if finding.status == "error"}
    assert "cpu_core/ocr.demand_data_rd.any_response/" in by_errno["ENXIO"].events
    assert "power/energy-pkg/" in by_errno["EACCES"].events and "needs 0 or less" in by_errno["EACCES"].cause
    assert set(by_errno) == {"ENXIO", "EACCES"}
    opened, listed = (int(word.replace(",", "")) for word in totals.cause.split() if word[0].isdigit())
    assert opened > 500 and listed - opened == sum(len(finding.events) for finding in causes)
    assert "user mode" in totals.cause


def test_all_needs_the_running_machine():
    result = run("doctor", "--all", "--root", HYBRID)
    assert result.status == 2 and "only the running machine" in result.err


def test_an_event_that_opens_but_is_not_implemented_is_an_error():
    core = {"cpus": "0", "formats": {"event": "config:0-15"}, "events": {"cpu_cycles": "event=0x11"}}
    files = {"arch": "aarch64", "cpus": "0", "pmus": {"armv8_pmuv3": core}}
    with mock.patch.object(Hardware, "origin", "kernel"):
        found = live_doctor(Counters(), "armv8_pmuv3/event=0x3/", root=files)[-1]
    assert found.status == "error" and "count nothing" in found.cause
