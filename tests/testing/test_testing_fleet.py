"""Checks over many machines, and the expectations that a driver's author needs."""

import gc

import pytest
from support import PROJECT, event, run, write_files

import pmuscan
from pmuscan import Machine
from pmuscan.abi.pmunames import folded
from pmuscan.testing import check, checkfile
from pmuscan.testing.results import fold_machines

SOC = """\
cpuid: 0x410fd490
cpus: 0-3
pmus:
  armv8_pmuv3_0: {cpus: 0-3, formats: {event: "config:0-15"}}
  ddr_{0..3}:
    cpumask: 0
    identifier: 0x30
    formats: {event: "config:0-7"}
    events:
      reads: {terms: event=1, scale: 6.103515625e-5, unit: MiB}
      writes: event=2
  ddr_2: {identifier: 0x31, events: {writes: null}}
"""
SOC_TABLE = [event("ddr_busy", "0x5", Unit="ddr", Compat="0x30"), event("ddr_idle", "0x6", Unit="ddr", Compat="0x3*")]
SEVEN = "ex_ret_instr, ex_ret_ops, ex_ret_brn, ex_ret_brn_misp, ex_ret_brn_tkn, ex_ret_near_ret, ex_div_busy"
THREE_CORES = PROJECT / "testdata/field/one-pmu-three-cores.yaml"


def report_of(tmp_path, machine, body):
    text = f"machines: ['{machine}']\ncatalogs: [soc.json]\nchecks:\n  - {body}\n"
    return check(write_files(tmp_path, {"soc.yaml": SOC, "soc.json": SOC_TABLE, "c.yaml": text}) / "c.yaml")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("events: ddr_busy", None),
        ("{events: ddr_idle, every_instance: true}", None),
        ("{events: ddr_busy, every_instance: true}", "not on ddr_2: its identifier 0x31 fails the Compat 0x30"),
        ("{events: 'ddr_idle,ddr_busy', every_instance: true}", "ddr_busy resolves on ddr_{0..1,3}, but not on ddr_2"),
        ("{events: ddr/ddr_busy/, every_instance: true}", "not on ddr_2"),
        ("{events: ddr_1/ddr_busy/, every_instance: true}", None),
        ("{events: [reads, cycles, cs], every_instance: true}", None),
        ("{events: writes, every_instance: true}", "not on ddr_2"),
        ("{encodings: {ddr_busy: {config: 5}}, every_instance: true}", "not on ddr_2"),
        ("identifiers: {ddr: 0x30}", "ddr_2 has the identifier 0x31"),
        ("identifiers: {ddr: [0x30, 0x31], 'ddr_*': '0x3?', software: null}", None),
        ("identifiers: {ddr_0: null}", "ddr_0 has the identifier 0x30"),
        ("identifiers: {software: 1}", "software has no identifier"),
        ("identifiers: {dddr: 0x30}", "no PMU matches dddr; did you mean ddr?"),
        ("instances: {ddr: 4, 'ddr_*': 2-8, arm_cmn: 0}", None),
        ("instances: {ddr: 5}", "the machine has 4: ddr_{0..3}"),
        ("instances: {ddr: 1-3}", "the machine has 4"),
        ("instances: {arm_cmn: 1}", "no PMU matches arm_cmn"),
        ("encodings: {reads: {scale: 6.10352e-5, unit: MiB}, writes: {scale: 1, unit: ''}}", None),
        ("encodings: {reads: {scale: 6.4e-5}}", "on ddr_{0..3} scale is 6.10352e-05, not 6.4e-05"),
        ("encodings: {reads: {unit: MB}}", "unit is 'MiB', not 'MB'"),
        ("any_of: [unc_m_cas_count.rd, reads]", None),
        ("any_of: [unc_m_cas_count.rd, nosuch]", " | nosuch: "),
        ("any_of: [{events: reads, instances: {ddr: 8}}, nosuch]", "instances ddr: 8: the machine has 4"),
        ("any_of: [nosuch, {events: reads, instances: {ddr: 4}}]", None),
        ("{any_of: [ddr_busy, writes], every_instance: true}", "not on ddr_2"),
    ],
)
def test_a_driver_can_be_tested(tmp_path, body, reason):
    report = report_of(tmp_path, "soc.yaml", body)
    assert report.results and len(report.failures) == (reason is not None)
    assert all(reason in failure.reason for failure in report.failures)


@pytest.mark.parametrize(
    ("machine", "body", "reason"),
    [
        ("preset:amd-server", f"fits: [{SEVEN.rsplit(',', 2)[0]}]", None),
        ("preset:amd-server", f"fits: [{SEVEN.rsplit(',', 1)[0]}]", "the NMI watchdog holds a counter"),
        ("preset:amd-server", f"fits: [{SEVEN}]", "counters"),
        ("preset:amd-server", "fits: [cycles, nosuch]", "nosuch: "),
        ("preset:intel-server", "events: stalled-cycles-backend", "has no event for this generic one"),
        ("preset:intel-server", "encodings: {stalled-cycles-backend: {config: 8}}", "has no event for this generic"),
        ("preset:intel-server", "events: msr/tsc/u", "refuse"),
        ("preset:intel-server", "absent: stalled-cycles-backend", None),
        ("preset:intel-server", "absent: '{nosuch,cycles}'", "cycles must not resolve"),
        ("preset:intel-server", "absent: 'nosuch, neither'", None),
        ("preset:intel-server", "absent: 'cpu/L2_RQSTS.M*/'", "it matches l2_rqsts.miss"),
        ("preset:intel-server", "absent: 'std.ip?'", "it matches std.ipc"),
        ("preset:intel-server", "absent: 'ex_ret*'", None),
        ("preset:intel-server", "absent: 'cycles:zz'", "only what follows it is refused"),
        ("preset:intel-server", "caps: {cpu: {MAX_PRECISE: null}}", "cpu has max_precise=3"),
        ("preset:intel-server", "caps: {cpu: {'max_*': null}}", "cpu has max_precise=3"),
        ("preset:intel-server", "caps: {cpu: {'nosuch, caps/max_precise': null}}", "cpu has max_precise=3"),
        ("preset:intel-server", "absent: uncore_imc", "it names the PMU uncore_imc_{0..7}"),
        ("preset:intel-server", "absent: std_topdown", "it is a metric group, with std."),
        ("preset:amd-server", "absent: [uncore_imc, inst_retired]", None),
        ("preset:amd-server", f"events: '{{{SEVEN}}}'", "the kernel will refuse the group"),
        ("preset:amd-server", f"events: '{{{SEVEN}}}:W'", None),
        ("preset:intel-server", "events: 'L2_RQSTS:MISS:c=1'", None),
        ("preset:intel-server", "absent: 'L2_RQSTS:MISS:c=1'", "must not resolve"),
        (THREE_CORES, "events: stall_backend_ilock_agu", None),
        (THREE_CORES, "{events: stall_backend_ilock_agu, every_core: true}", "not on CPUs 4-7 of armv8_pmuv3"),
        (THREE_CORES, "{events: [cycles, inst_retired], every_core: true}", None),
    ],
)
def test_a_check_follows_the_kernel_and_can_fail(tmp_path, machine, body, reason):
    report = report_of(tmp_path, machine, body)
    assert report.results and len(report.failures) == (reason is not None)
    assert all(reason in failure.reason for failure in report.failures)


def test_checks_that_could_not_fail_do():
    report = check(PROJECT / "testdata/field/false-pass.yaml")
    assert [result.passed for result in report.results] == [False, False, False]


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        (f"events: '{{{SEVEN.rsplit(',', 1)[0]}}}'", "the NMI watchdog"),
        ("events: cycles:p", "only with a period"),
        ("fits: [cycles:p]", "only with a period"),
        ("absent: ls_dispatch", "but ls_dispatch.* is there"),
        ("absent: cpu/evnt=1/", "but event is there"),
        ("absent: cycels", "but cycles is there"),
        ("absent: 'sched:sched_switch'", "shows no tracepoints at all"),
        ("caps: {cpu: {max_precis: null}}", "but it has max_precise"),
        ("instances: {amd_ucm: 0}", "but there is amd_umc"),
        ("caps:\n      cpu:\n        absent_cap:", ":6: checks > caps > cpu > absent_cap: is empty"),
        ("absent: [l2_rqsts.miss, nosuch, msr/smi/]", None),
    ],
)
def test_a_doubtful_pass_gets_a_warning(tmp_path, body, warning):
    report = report_of(tmp_path, "preset:amd-server", body)
    assert report.passed and [warning in text for text in report.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("any_of: cycles, instructions", "expected a list of alternatives"),
        ("any_of: []", "tests nothing"),
        ("any_of: [[cycles, cs], cs]", "write {events: [a, b]}"),
        ("any_of: [{}]", "tests nothing"),
        ("fits: []", "tests nothing"),
        ("instances: {ddr: 8-2}", "a rising range"),
        ("instances: {ddr: '1,000'}", "expected a number"),
        ("identifiers: {ddr: []}", "tests nothing"),
        ("instances: {ddr: 0-99999}", "every machine has that many"),
        ("instances: {'ddr, cmn': 0}", "no PMU can have this name"),
        ("{absent: cs, every_instance: true}", "tests nothing"),
        ("encodings: {reads: {scale: '6,1'}}", "expected a positive number"),
    ],
)
def test_a_new_key_that_tests_nothing_is_an_error(tmp_path, body, cause):
    with pytest.raises(pmuscan.InputError, match=r"c\.yaml:4") as refusal:
        report_of(tmp_path, "soc.yaml", body)
    assert cause in str(refusal.value)


def test_cpu_models_are_globs(tmp_path):
    text = """\
machines: [cpu:amdzen*, cpu:amdzen4, cpu:neoverse-v2]
checks:
  - events: [ex_ret_instr]
  - {machines: "cpu:amdzen*", events: ex_ret_brn}
"""
    result = run("check", write_files(tmp_path, {"c.yaml": text}) / "c.yaml", "--json")
    zens = [cpu["name"] for cpu in run("cpus", "amdzen*", "--json").json]
    assert len(zens) > 4 and (result.json["machines"], result.json["passing"]) == ([*zens, "neoverse-v2"], zens)
    assert result.err.count("is a model") == 1
    assert run("check", write_files(tmp_path, {"c.yaml": "machines: cpu:zz*"}) / "c.yaml").status == 2


def fleet(tmp_path, machines):
    files = {f"m/{name}.yaml": text for name, text in machines.items()}
    files["c.yaml"] = "machines: [m/*]\nchecks:\n  - {name: basics, events: [cs, tsc], instances: {msr: 1}}"
    return write_files(tmp_path, files) / "c.yaml"


PLAIN = "{cpus: 0-1, pmus: {msr: {formats: {event: 'config:0-63'}, events: {tsc: event=0}}}}"


def test_machines_that_answer_alike_are_folded(tmp_path):
    machines = {f"web-{number:02}": PLAIN for number in range(1, 13)} | dict.fromkeys(("web-04", "db"), "cpus: 0-1")
    lines = [line.strip() for line in run("check", fleet(tmp_path, machines)).out.splitlines()]
    assert lines[:8] == [
        "FAIL on 2 of 13 machines: 35 passed, 4 failed",
        "",
        "11 machines meet every expectation",
        "ok   web-{01..03,05..12}",
        "",
        "Machines that fail alike",
        "FAIL db, web-04",
        "tsc; instances msr: 1",
    ]
    assert lines.count("- db, web-04: no PMU matches msr") == 1


def test_two_hundred_passing_machines_fit_a_screen_and_are_not_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    path = fleet(tmp_path, {f"rack{number}-host-with-a-long-name-{number % 7}": PLAIN for number in range(200)})
    alive = []

    def counting(root, *rest):
        if "rack99-" in root.label:  # the last
            gc.collect()
            alive.append(
                sum(isinstance(one, checkfile.Root) and str(tmp_path) in one.label for one in gc.get_objects())
            )
        return Machine(root, *rest)

    monkeypatch.setattr(checkfile, "Machine", counting)
    result = run("check", path)
    lines = result.out.splitlines()
    assert (result.status, result.err, lines[0], alive) == (
        0,
        "",
        "PASS on 200 machines: 600 passed, 0 failed",
        [2],
    )  # and the one before
    assert len(lines) < 24 and max(map(len, lines)) <= 120
    assert run("check", path, "-v").out.count("rack") == 200


def test_a_machine_named_local_does_not_give_way_to_root(tmp_path):
    path = write_files(tmp_path, {"c.yaml": "machines: {local: preset:vm-no-pmu}\nchecks: [events: cs]"}) / "c.yaml"
    assert run("check", path).status == 0
    assert "rename it" in run("check", path, "--root", "preset:amd-server").err


@pytest.mark.parametrize(
    ("names", "most", "text"),
    [
        (["a1", "a2"], None, "a1, a2"),
        (["a9.lab", "b", "a10.lab", "a11.lab", "a13.lab"], None, "a{9..11,13}.lab, b"),
        (["a1", "a01", "a2"], None, "a1, a01, a2"),
        (["x", "y", "a1", "a2", "a3", "z"], 2, "x, y and 4 more"),
    ],
)
def test_folded_names(names, most, text):
    assert fold_machines(names, most) == text


def test_every_instance_names_all_that_lack_the_event(tmp_path):
    names = [f"dmc_{address}8c000" for address in range(100, 108)]
    pmus = {name: {"cpumask": "0", "formats": {"event": "config:0-7"}} for name in names}
    pmus[names[0]]["events"] = {"clk": "event=1"}
    path = write_files(tmp_path, {"c.yaml": "checks: [{events: clk, every_instance: true}]"}) / "c.yaml"
    (failure,) = check(path, root={"pmus": pmus}).failures
    assert all(name.removeprefix("dmc_") in failure.reason for name in names)
    assert folded(names) == "dmc_{1008c000,...,1078c000}"
