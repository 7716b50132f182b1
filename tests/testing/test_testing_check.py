from xml.etree import ElementTree

import pytest
from support import PROJECT, SERVER, event, run, write_files

import pmuscan
from pmuscan import catalogs
from pmuscan.testing import check

MACHINES = """\
machines:
  laptop: preset:intel-hybrid
  server: preset:intel-server
  vm: {extends: "preset:vm-no-pmu"}
catalogs: [metrics.json]
"""


def check_file(tmp_path, checks, head=MACHINES):
    metrics = [{"MetricName": "ipc", "MetricExpr": "instructions / cycles"}]
    return write_files(tmp_path, {"metrics.json": metrics, "c.yaml": f"{head}checks:\n{checks}"}) / "c.yaml"


@pytest.mark.parametrize(
    ("body", "failures"),
    [
        ("events: [cs, cycles]", {"vm": "no core PMU"}),
        ("{except: vm, events: l2_rqsts.miss}", {}),
        ("{except: vm, events: l2_rqsts.miss, every_core: true}", {"laptop": "but not on cpu_atom"}),
        ("{machines: laptop, events: ex_ret_instr}", {"laptop": "these do: amdzen1"}),
        ("absent: unc_cha_clockticks", {"server": "resolves on uncore_cha_{0..7}"}),
        ("{machines: 's*', encodings: {l2_rqsts.miss: {config: 0x3f24, type: 4}}}", {}),
        ("{machines: server, encodings: {l2_rqsts.miss: {config: 0x24}}}", {"server": "config is 0x3f24, not 0x24"}),
        (
            "{machines: laptop, encodings: {instructions: [{pmu: cpu_atom, type: 4}]}}",
            {"laptop": "on cpu_atom type is"},
        ),
        ("{machines: laptop, encodings: {cs: {pmu: cpu_atom, type: 1}}}", {"laptop": "does not resolve on cpu_atom"}),
        ("caps: {'cpu*': {branch_counter_nr: 0x4}}", {"server": "has no branch_counter_nr", "vm": "no PMU matches"}),
        ("{except: vm, caps: {'cpu*': {branch_counter_nr: null}}}", {"laptop": "has branch_counter_nr=4"}),
        ("{metrics: ipc, every_core: true}", {"vm": "lacks"}),
    ],
)
def test_expectations(tmp_path, body, failures):
    report = check(check_file(tmp_path, f"  - {body}"))
    assert [failure.machine for failure in report.failures] == list(failures)
    assert all(failures[failure.machine] in failure.reason and failure.line == 7 for failure in report.failures)
    assert report.results and report.passed == (not failures)


def test_the_text_json_and_junit_report_every_failure(tmp_path):
    path = check_file(tmp_path, '  - events: [cs, cycles, nope]\n  - {machines: vm, metrics: "<a&\\x01>"}')
    result = run("check", path, "--junit", tmp_path / "r.xml")
    assert (result.status, result.out.splitlines()[0]) == (1, "FAIL on 3 of 3 machines: 5 passed, 5 failed")
    assert "metric <a&\\x01>" in result.out
    assert sum(not row["passed"] for row in run("check", path, "--json").json["results"]) == 5
    xml = ElementTree.parse(tmp_path / "r.xml")
    assert (len(xml.findall(".//testcase")), len(xml.findall(".//failure"))) == (10, 5)
    assert xml.findall(".//testcase")[-1].get("name") == "metric <a&\ufffd>"


def test_a_list_of_machines_may_hold_globs(tmp_path):
    write_files(tmp_path, {"machines/a.yaml": "cpus: 0-1", "machines/b.yaml": "cpus: 0-3"})
    path = check_file(tmp_path, "  - events: cs", "machines: [machines/*.yaml, 'preset:arm-*']\n")
    assert check(path, root=SERVER).machines == ["a", "b", "arm-big-little", "arm-server", "local"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("  - evnts: [cs]", ":7: checks > evnts: unknown key; did you mean events?"),
        ("  - {machines: labtop, events: cs}", "matches no machine, so it tests nothing; did you mean laptop?"),
        ("  - {except: '*', events: cs}", "no machine is left"),
        ("  - events: []", "tests nothing"),
        ("  - name: only a name", "tests nothing"),
        ("  - caps: {cpu: {}}", "tests nothing"),
        ("  - encodings: {cs: {pmu: software}}", "tests nothing"),
        ("  - encodings: {cs: {confg: 3}}", "did you mean config?"),
        ("  - {absent: cs, every_core: true}", "tests nothing"),
        ("  - absent: [cpu/event=1,umask=2/]", "quote a spec that has a comma"),
        ("", "tests nothing"),
    ],
)
def test_an_expectation_that_tests_nothing_is_an_error(tmp_path, body, cause):
    result = run("check", check_file(tmp_path, body))
    assert result.status == 2 and "c.yaml" in result.err and cause in result.err


def test_the_users_catalogs_are_ignored(tmp_path, monkeypatch):
    table = write_files(tmp_path, {"t.json": [event("mine")]}) / "t.json"
    catalogs.add(table, machine=pmuscan.scan(SERVER))
    monkeypatch.setenv("PMUSCAN_CATALOG", str(table))
    path = check_file(tmp_path, "  - {machines: server, events: mine}")
    assert (run("check", path).status, run("check", path, "--catalog", table).status) == (1, 0)


def test_a_check_file_of_format_1_opens():
    report = check(PROJECT / "testdata/formats/check-1.yaml")
    assert report.passed and {result.kind for result in report.results} == {"event", "absent", "encoding", "cap"}
