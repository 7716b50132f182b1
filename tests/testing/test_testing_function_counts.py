"""The fixture pmuscan_count, in a pytest of its own on a scripted kernel, where a millisecond is 1,000 instructions."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest
from support import PROJECT, run, write_files

CONFTEST = """
import functools, os, pytest, pmuscan.machine
from scripted_kernel import ScriptedKernel
from support import running_on

@pytest.fixture
def kernel(monkeypatch):
    scripted = ScriptedKernel(os.environ["ROOT"], switch_ms=2)
    scripted.machine.count = functools.partial(scripted.machine.count, assume_live=True)
    monkeypatch.setattr(pmuscan.machine, "scan", lambda: scripted.machine)
    with running_on(scripted):
        yield scripted
    assert not scripted.files
"""
TESTS = """
import gc, os, pytest

def test_work(kernel, pmuscan_count):
    calls = []
    def work(ms, function):
        kernel.pass_time(ms if calls else 500)
        calls.append(function)
        return len(calls)
    assert pmuscan_count(work, int(os.environ["MS"]), function=1) == int(os.environ.get("CALLS", 8))
    assert gc.isenabled()

@pytest.mark.pmuscan_count(warmup=0, repeats=2)
def test_twice(kernel, pmuscan_count):
    pmuscan_count(kernel.pass_time, 10)
    pmuscan_count(kernel.pass_time, 20)

def test_other():
    pass
"""
GATE = ("--pmuscan-compare=main.json", "--pmuscan-fail-above=instructions:u=2%")
SAMPLE = PROJECT / "testdata/formats/pytest-counts-1.json"


@pytest.fixture
def session(tmp_path):
    write_files(tmp_path, {"conftest.py": CONFTEST, "test_a.py": TESTS})
    paths = os.pathsep.join(str(PROJECT / folder) for folder in ("tests", "tests/live"))

    def start(*args, **settings):
        environment = os.environ | {"PYTHONPATH": paths, "ROOT": "preset:intel-server", "MS": "100"} | settings
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        command = [sys.executable, "-m", "pytest", "-q", "-p", "pmuscan.pytest_plugin", *args]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    return start


def test_saving_comparing_and_the_gate(session, tmp_path):
    status, said = session("--pmuscan-save=main.json")
    assert status == 0 and "100,000" in said and "saved in" in said
    saved = (tmp_path / "main.json").read_text()
    assert {row["place"]: row["values"] for row in json.loads(saved)["counts"]} == {
        "test_a.py::test_work": [100_000] * 5,
        "test_a.py::test_twice": [10_000] * 2,
        "test_a.py::test_twice #2": [20_000] * 2,
    }
    status, said = session(*GATE, "-k", "work", MS="102")
    assert status == 0 and "+2.0% exact" in said and "not counted this time: test_a.py::test_twice" in said
    status, said = session(*GATE, "--pmuscan-save=main.json", MS="103")
    assert status == 1 and "1 failed, 2 passed" in said and "changed by +3%, which is above the gate of 2%" in said
    assert (tmp_path / "main.json").read_text() == saved


def test_without_a_pmu_the_function_still_runs_and_only_a_gate_fails(session, tmp_path):
    (tmp_path / "main.json").write_bytes(SAMPLE.read_bytes())
    no_pmu = {"ROOT": "preset:vm-no-pmu", "CALLS": "1"}
    status, said = session("--pmuscan-save=main.json", **no_pmu)
    assert status == 0 and "not measured:" in said and "hypervisor" in said
    assert (tmp_path / "main.json").read_bytes() == SAMPLE.read_bytes()
    status, said = session(*GATE, **no_pmu)
    assert status == 1 and "2 failed, 1 passed" in said


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        (GATE, 1, "the compared file has no counts of this test"),
        ((*GATE, "-k", "other"), 1, "no test used the fixture"),
        (GATE[1:], 4, "name them with --pmuscan-compare"),
        (("--pmuscan-compare=absent.json",), 4, "absent.json: no such file"),
        (("--pmuscan-save=no/folder.json",), 1, "cannot be written"),
    ],
)
def test_nothing_passes_for_want_of_counts(session, tmp_path, args, status, cause):
    (tmp_path / "main.json").write_bytes(SAMPLE.read_bytes())
    found, said = session(*args)
    assert found == status and cause in said


def test_the_command_compares_saved_files():
    (row,) = run("compare", SAMPLE, SAMPLE, "--json").json["rows"]
    assert (row["place"], row["name"], row["verdict"]) == ("test_sum.py::test_sum", "instructions:u", "same")


SHOW_SETTINGS = """
import os, sys
def test_settings():
    print("seeded", not sys.flags.hash_randomization, "allocator", os.environ.get("PYTHONMALLOC"))
"""


def test_python_starts_anew_with_steady_settings_only_for_counts_that_are_kept(session, tmp_path, monkeypatch):
    write_files(tmp_path, {"test_b.py": SHOW_SETTINGS})
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    monkeypatch.delenv("PYTHONMALLOC", raising=False)
    allocator = "mimalloc" if sysconfig.get_config_var("WITH_MIMALLOC") else None
    assert "seeded False allocator None" in session("-s", "test_b.py")[1]
    saving = ("-s", "test_b.py", "--pmuscan-save=main.json")
    assert f"seeded True allocator {allocator}" in session(*saving)[1]
    assert "seeded False allocator malloc" in session(*saving, PYTHONHASHSEED="random", PYTHONMALLOC="malloc")[1]


def test_a_program_that_calls_pytest_is_not_started_anew(tmp_path):
    host = "import pytest\nprint('host', flush=True)\npytest.main()\n"
    write_files(tmp_path, {"test_b.py": SHOW_SETTINGS, "host.py": host})
    command = [sys.executable, "host.py", "-p", "pmuscan.pytest_plugin", "--pmuscan-save=main.json"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    lines = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()
    assert lines.count("host") == 1 and "1 passed" in lines[-1]


def test_another_allocator_is_warned_of(session):
    session("--pmuscan-save=main.json", "-k", "work", PYTHONMALLOC="malloc")
    status, said = session(*GATE, "-k", "work", PYTHONMALLOC="pymalloc")
    assert status == 0 and "with malloc" in said and "with pymalloc" in said and "several percent" in said
