import pytest
from support import ARM, HYBRID, SERVER, configs, event, run, with_table, write_files

import pmuscan

UNUSED = {"MSRIndex": "0x00", "MSRValue": "0x00", "Filter": "na", "Errata": "null", "UMaskExt": "0x00", "Invert": "0"}


def perfmon(*events):
    return {"Header": {"Version": "1"}, "Events": [UNUSED | found for found in events]}


def test_perfmon_roles_bind_files_to_core_types(tmp_path):
    rows = [
        "Family-model,Version,Filename,EventType,Core Type,Native Model ID,Core Role Name",
        "GenuineIntel-6-BD,V1,/L/small.json,hybridcore,0x20,0x3,Atom",
        "GenuineIntel-6-BD,V1,/L/big.json,hybridcore,0x40,0x3,Core",
        "GenuineIntel-6-BD,V1,/L/uncore.json,uncore,,,",
        "GenuineIntel-6-BD,V1,/L/metrics.json,metrics,,,",
        "GenuineIntel-6-8F,V1,/S/absent.json,core,,,",
    ]
    files = {"mapfile.csv": "\r\n".join(rows), "L/small.json": perfmon(event("BOTH", "0x1"))}
    files["L/big.json"] = perfmon(event("BOTH", "0x2", UMask="0x00", UMaskExt="0x01"))
    files["L/uncore.json"] = perfmon(event("UNC_M_X", "0x3", Unit="iMC"))
    folder = write_files(tmp_path / "perfmon", files)
    machine = pmuscan.scan(HYBRID, catalogs=folder, builtin=False)
    assert configs(machine, "both") == {"cpu_atom": 1, "cpu_core": 2 | 1 << 40}
    assert configs(machine, "unc_m_x") == {"uncore_imc_0": 3, "uncore_imc_1": 3}
    assert machine.warnings == []
    assert configs(pmuscan.scan(HYBRID, catalogs=folder / "L/small.json"), "both") == {"cpu_atom": 1}
    assert "absent.json is not in the catalog" in run("list", "--root", SERVER, "--catalog", folder).err


@pytest.mark.parametrize(
    ("fields", "pmu", "terms"),
    [
        ({"Unit": "CHA", "UMask": "0x01", "UMaskExt": "0x00C817FE"}, "uncore_cha_0", "event=1,umask=0xc817fe01"),
        (
            {"Unit": "IIO", "UMask": "0x04", "PortMask": "0x01", "FCMask": "0x07", "UMaskExt": "0x00070010"},
            "uncore_iio_0",
            "event=1,ch_mask=1,fc_mask=7,umask=4",
        ),
        ({"Unit": "iMC", "UMask": "0x01", "Counter": "FIXED"}, "uncore_imc_0", "event=0xff"),
        ({"Unit": "CHA", "Filter": "Filter1", "FILTER_VALUE": "0x33"}, "uncore_cha_0", "event=1,config1=0x3300000000"),
        (
            {"EventName": "UNC_IIO_BANDWIDTH_IN.PART3_FREERUN", "Unit": "IIO", "CounterType": "FREERUN"},
            "uncore_iio_free_running_0",
            "event=0xff,umask=0x23",
        ),
    ],
)
def test_perfmon_uncore_fields(tmp_path, fields, pmu, terms):
    (info,) = with_table(SERVER, tmp_path, perfmon(event("UNC_X") | fields)).events("unc_*")
    assert (info.pmus[0], info.terms) == (pmu, terms)


def test_an_unknown_free_running_counter_is_left_out_not_guessed(tmp_path):
    machine = with_table(SERVER, tmp_path, perfmon(event("UNC_NEW", Unit="IIO", CounterType="FREERUN"), event("OK")))
    assert machine.events("unc_*") == []
    assert "UNC_NEW is left out" in machine.warnings[0]


def test_arm_data_applies_only_to_the_cpu_that_it_names(tmp_path):
    events = [{"code": 200, "name": "MINE", "description": "Words."}, {"code": 201}, {"name": "TRACE_ONLY"}]
    document = {"_type": "Events", "cpuid": "0x41d44", "events": events}
    assert configs(with_table(ARM, tmp_path, document), "mine") == {"armv8_cortex_x1": 200}
    other = with_table("preset:arm-server", tmp_path, document)
    assert other.events("mine*") == []
    assert any("is not used: it is for the CPU 0x00000000410fd440" in warning for warning in other.warnings)


def test_arm_telemetry_gives_events_and_metrics(tmp_path):
    document = {
        "product_configuration": {"implementer": "0x41", "part_num": "0xd41"},
        "events": {"MINE": {"code": "0x00C8", "title": "Short", "description": "Long"}},
        "metrics": {"share": {"formula": "MINE / CPU_CYCLES * 100", "units": "percent"}},
        "groups": {"function": {"Bus": {"events": ["MINE"]}}, "metrics": {"Cycles": {"metrics": ["share"]}}},
    }
    machine = with_table(ARM, tmp_path, document)
    (info,), (metric,) = machine.events("mine*"), machine.metrics()
    assert (info.pmus, info.terms, info.topic, info.description) == (
        ("armv8_cortex_a78",),
        "event=0xc8",
        "bus",
        "Short",
    )
    assert (metric.groups, metric.unit) == (("Cycles",), "percent")
    assert metric.events == ("armv8_cortex_a78/MINE/", "armv8_cortex_a78/CPU_CYCLES/")


@pytest.mark.parametrize("root", [HYBRID, SERVER, ARM])
def test_a_saved_listing_gives_the_same_events_back(tmp_path, root):
    rows = run("list", "--json", "--root", root).json
    machine, original = with_table(root, tmp_path, rows), pmuscan.scan(root)
    for info in original.events():
        if info.source == "table":
            assert configs(machine, info.name) == configs(original, info.name)


def test_perfs_listing_has_each_metric_once_for_each_group(tmp_path):
    metric = {"MetricName": "m", "MetricExpr": "mine / cycles", "Unit": "default_core"}
    row = {"Unit": "cpu", "Topic": "t", "EventName": "mine", "EventType": "x", "Encoding": "cpu/event=7,(null)=0x3/"}
    rows = [
        row,
        {"EventName": "rNNN", "EventType": "Raw"},
        metric | {"MetricGroup": "A"},
        metric | {"MetricGroup": "B"},
    ]
    machine = with_table(SERVER, tmp_path, rows)
    assert [(m.name, m.groups) for m in machine.metrics()] == [("m", ("A", "B"))]
    assert machine.encode("mine")[0].default_period == 3
