import subprocess
import sys
from pathlib import Path

import pytest
from support import SERVER, configs, event, write_files

import pmuscan
from pmuscan import catalogs


@pytest.mark.parametrize(
    "root",
    [
        "preset:intel-server",
        SERVER,
        "extends: preset:intel-server\n",
        {"extends": "preset:intel-server"},
        "../../testdata/sysfs/sapphirerapids",
    ],
    ids=["preset", "path", "yaml", "dict", "relative"],
)
def test_the_fixture_builds_a_tree_in_tmp_path(pmuscan_build, tmp_path, root):
    machine = pmuscan_build(root)
    assert configs(machine, "l2_rqsts.miss") == {"cpu": 0x3F24}
    assert Path(machine.path).parent == tmp_path and Path(machine.path, "sys/devices/cpu/type").exists()


def test_the_fixture_ignores_the_users_catalogs(pmuscan_build, tmp_path):
    table = write_files(tmp_path, {"t.json": [event("mine")]}) / "t.json"
    catalogs.add(table, machine=pmuscan.scan(SERVER))
    assert pmuscan_build(SERVER).events("mine*") == []
    assert configs(pmuscan_build(SERVER, catalogs=[table]), "mine") == {"cpu": 1}


def test_the_marker_and_what_the_plugin_costs_when_unused(tmp_path):
    source = """
import sys, pytest

def test_unused():
    assert {name for name in sys.modules if name.startswith(("pmuscan.machine", "yaml", "regex"))} == set()
"""
    marked = """
import pytest

@pytest.mark.pmuscan_machines("preset:intel-hybrid", {"cpus": "0-1"})
def test_some(pmuscan_machine):
    assert pmuscan_machine.encode("cycles")

@pytest.mark.pmuscan_machines
def test_all(pmuscan_machine):
    assert pmuscan_machine.encode("cs")
"""
    write_files(tmp_path, {"test_plain.py": source, "test_marked.py": marked})

    def pytest_on(name):
        command = [sys.executable, "-m", "pytest", "--strict-markers", "-rA", name]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert "1 passed" in pytest_on("test_plain.py")
    output = pytest_on("test_marked.py")
    assert "1 failed, 7 passed" in output and "PASSED test_marked.py::test_some[intel-hybrid]" in output


def test_a_built_machine_may_be_a_model_and_keeps_its_warnings(pmuscan_build):
    assert pmuscan_build("cpu:amdzen4").encode("ex_ret_instr")[0].attr.config == 0xC0
    (warning,) = pmuscan_build("extends: cpu:amdzen4\npmus: {cpu: {caps: {nosuch: null}}}").warnings
    assert "removes nothing" in warning
