"""How values are written in the documents. tests/released pins the keys, and tests/server checks the types."""

import pytest
from support import HYBRID, SERVER

import pmuscan
from pmuscan.abi.terms import format_scale
from pmuscan.views import cpu_list
from pmuscan.views.events import each_list_row, encode_document
from pmuscan.views.finding import decode_document, explain_document
from pmuscan.views.machines import pmus_document, present_cpus_document
from pmuscan.views.metrics import plan_document


@pytest.fixture(scope="module")
def server():
    return pmuscan.scan(SERVER)


def test_absent_differs_from_empty():
    assert [cpu_list(cpus) for cpus in (None, (), (0, 1, 2, 5))] == [None, "", "0-2,5"]


@pytest.mark.parametrize(("scale", "text"), [(64.0, "64"), (0.5, "0.5"), (2**-32, "2.3283064365386963e-10")])
def test_a_scale_loses_no_digit(scale, text):
    assert format_scale(scale) == text


def test_words_are_hex_text_as_json_cannot_hold_64_bits(server):
    [event] = encode_document(server, "cpu/config=0xffffffffffffffff/u")["events"]
    assert (event["config"], event["config1"], event["exclude_kernel"]) == ("0xffffffffffffffff", "0x0", True)
    assert bytes.fromhex(event["attr"])[8:16] == b"\xff" * 8


def test_a_refused_spec_is_an_item_with_its_column(server):
    refused = encode_document(server, "cs,cyclez")
    assert (refused["spec"], refused["column"], refused["suggestions"][0]) == ("cs,cyclez", 4, "cycles")
    assert decode_document(server, "cs,cyclez") == refused | {"matches": [], "readings": []}


def test_a_list_row_has_only_the_keys_with_something_to_say(server):
    [row] = each_list_row(server.events("l2_rqsts.mis[s]"))
    assert (row["EventName"], row["EventType"]) == ("l2_rqsts.miss", "Kernel PMU event")
    assert not {"Deprecated", "ScaleUnit", "Support", "Cpus"} & set(row)


def test_an_explanation_gives_each_field_of_the_encoding(server):
    [outcome] = explain_document(server.explain("l2_rqsts.miss"))["outcomes"]
    assert outcome["fields"] == [
        {"term": "event", "value": "0x24", "format": "config:0-7"},
        {"term": "umask", "value": "0x3f", "format": "config:8-15"},
    ]


def test_a_planned_event_names_one_of_its_pmus_counters(server):
    plan = plan_document(server.plan("{r11,r12}", "cs"))
    counters = {event["name"]: event["counter"] for group in plan["groups"] for event in group["events"]}
    [names] = [pmu["names"] for pmu in plan["counters"] if pmu["pmu"] == "cpu"]
    assert counters["cs"] is None and len({counters["r11"], counters["r12"]} & set(names)) == 2


def test_only_a_core_pmu_has_a_cpu_id():
    hybrid = pmuscan.scan(HYBRID)
    named = {pmu["name"] for pmu in pmus_document(hybrid, hybrid.pmus.values())["pmus"] if pmu["cpuid"]}
    assert named == {"cpu_core", "cpu_atom"}


def test_an_offline_cpu_is_present():
    machine = pmuscan.scan({"cpuid": "GenuineIntel-6-8F-8", "cpus": "0-7", "packages": 2, "threads": 2, "offline": 7})
    cpus = present_cpus_document(machine)
    assert cpus[5] == {"cpu": 5, "online": True, "package": 1, "thread_siblings": "4-5"}
    assert (len(cpus), cpus[7]["online"]) == (8, False)
