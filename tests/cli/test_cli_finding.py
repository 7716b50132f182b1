import json
import re
import shlex

import pytest
from support import PROJECT, SERVER, run, write_files

import pmuscan

NUMBERS = [f"{socket}0008{channel:02x}00" for socket in (1, 5) for channel in range(0xC0, 0xE0, 4)]


@pytest.fixture
def many(tmp_path):
    """Sixteen PMUs with long numbers. Those of the second socket have one event more."""
    pmus = {
        f"arm_dmc620_{number}": {
            "cpumask": "0",
            "formats": {"event": "config:0-7", "lane": "config1:0-3"},
            "events": {"cycles": "event=0", "request": "event=1", "by_lane": "event=3,lane=?"}
            | ({"upload": "event=2"} if number.startswith("5") else {}),
        }
        for number in NUMBERS
    }
    return write_files(tmp_path, {"m.yaml": json.dumps({"extends": "cpu:neoverse-n1", "pmus": pmus})}) / "m.yaml"


def test_a_long_list_of_instances_is_folded_and_can_be_pasted(many):
    for args in (("list", "dmc620", "-v"), ("encode", "request"), ("search", "request")):
        assert max(map(len, run(*args, "--root", many).out.splitlines())) <= 80
    specs = re.findall(r"^  (\S+/(?:request|upload)/)", run("list", "dmc620", "--root", many).out, re.MULTILINE)
    assert {spec: len(pmuscan.scan(many).encode(spec)) for spec in specs} == {
        "arm_dmc620_*/request/": 16, "arm_dmc620_50008*/upload/": 8,
    }  # fmt: skip


def test_encode_all_gives_every_event_on_every_pmu(many):
    result = run("encode", "--all", "--json", "--root", many)
    got = {(row["spec"], found["pmu"]) for row in result.json for found in row["events"]}
    listed = [info for info in pmuscan.scan(many).events(deprecated=True) if not info.parameters]
    assert result.status == 0 and len(got) == sum(len(info.pmus) for info in listed)
    assert {("cycles", "armv8_pmuv3_0"), ("arm_dmc620/cycles/", "arm_dmc620_10008c000")} <= got
    assert "need parameters, such as arm_dmc620/by_lane,lane=?/" in result.err


@pytest.mark.parametrize("args", [(), ("cycles", "--all")])
def test_encode_takes_specs_or_all(args):
    assert run("encode", *args, "--root", SERVER).status == 2


def test_list_points_to_search():
    result = run("list", "l2", "misses", "--root", SERVER)
    assert result.status == 1 and "`pmuscan search l2 misses`" in result.err


def test_list_shows_what_the_machine_lacks_only_when_asked():
    assert "--unsupported" in run("list", "stalled-cycles", "--root", "preset:intel-server").err
    shown = run("list", "stalled-cycles-backend", "--unsupported", "-v", "--root", "preset:intel-server")
    assert "[cpu; unsupported]" in shown.out and "driver" in shown.out


@pytest.mark.parametrize("spec", ["std.ipc", "cycles,STD.IPC:u"])
def test_encode_says_that_a_metric_is_one(spec):
    result = run("encode", spec, "--root", SERVER)
    assert result.status == 1 and "std.ipc is a metric" in result.err


def test_the_pages_transcripts_are_true(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    blocks = re.findall(r"^```console\n(.*?)^```", (PROJECT / "docs/finding.md").read_text(), re.MULTILINE | re.DOTALL)
    assert len(blocks) >= 3
    for block in blocks:
        command, _, output = block.partition("\n")
        assert run(*shlex.split(command)[2:]).out == output


def test_encode_shows_every_field_that_a_term_sets():
    words = run("encode", "cycles/branch_type=any,inherit,period=1000/", "--root", SERVER).out.split()
    assert {"branch_sample_type=0x8", "sample_type=0x800", "inherit"} <= set(words)


def test_a_std_metric_is_recognised_without_its_prefix():
    assert "std.ipc is a metric" in run("encode", "IPC", "--root", SERVER).err
