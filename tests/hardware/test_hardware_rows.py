"""The rows of CPU models and drivers agree with the tables, with each other, and with what reads them."""

import pytest
from support import configs, event, write_files

import pmuscan
from pmuscan.hardware.arm import ARM_CPUS, ArmCpu, arm_cpu
from pmuscan.hardware.cpus import CPU_MODELS, UNKNOWN_CORE, intel_core, model_with_id
from pmuscan.hardware.drivers import CORE_DRIVERS, DRIVERS, driver_named_by
from pmuscan.spec.rules import RULES

IDS = ("6d0fd490", "410fd490", "410fd493")
CPUS = pmuscan.cpus(user_catalogs=False)


def test_each_intel_table_has_the_row_of_its_id():
    rows = {cpu.table: model_with_id(cpu.cpuid) for cpu in CPUS if cpu.cpuid.startswith("GenuineIntel")}
    assert len(rows) > 40
    assert [table for table, row in rows.items() if row is None or table not in row.tables.split()] == []


def test_no_id_is_in_two_rows():
    ids = [each for row in CPU_MODELS for each in row.ids.split()]
    assert len(ids) == len(set(ids))
    assert [arm_cpu(row.midr) for row in ARM_CPUS] == list(ARM_CPUS)


def test_an_arm_row_covers_a_range_of_releases():
    model = ArmCpu(0x41, 0xD0C, "early", first=(1, 2), last=(3, 0))
    releases = (0x411FD0C1, 0x411FD0C2, 0x412FD0CF, 0x413FD0C0, 0x413FD0C1)
    assert [model.covers(midr) for midr in releases] == [False, True, True, True, False]
    assert arm_cpu("GenuineIntel-6-8F") is None and arm_cpu("0x00000000411fd4f1").slots == 8


def test_the_drivers_own_name_for_a_core_comes_before_its_id():
    granite = "GenuineIntel-6-AD-1"
    assert intel_core("cpu", "sapphire_rapids", granite) == intel_core("cpu", None, "GenuineIntel-6-8F")
    assert intel_core("cpu", None, granite) != intel_core("cpu", "sapphire_rapids", granite)
    assert intel_core("cpu", "generic_arch_v5+", granite) == UNKNOWN_CORE


def test_each_rule_is_for_a_driver_that_has_a_row():
    known = {row.name for row in (*DRIVERS, *CORE_DRIVERS.values())} | {"all", "core", "uncore"}
    assert {name for rule in RULES for name in rule.drivers.split()} <= known


@pytest.mark.parametrize(
    ("pmu", "driver"),
    [
        ("hisi_sccl1_ddrc0", "hisi_ddrc"), ("hisi_sccl1_hha2", "hisi"), ("power_core", "rapl"),
        ("uncore_iio_free_running_0", "free_running"), ("uncore_iio_0", None), ("nvidia_scf_pmu_0", "cspmu"),
    ],
)  # fmt: skip
def test_a_pmus_name_tells_its_driver(pmu, driver):
    assert getattr(driver_named_by(pmu), "name", None) == driver


@pytest.mark.parametrize(
    ("root", "name", "config"),
    [
        ("cpu:skylake", "ref-cycles", 0x300), ("cpu:sapphirerapids", "ref-cycles", 0x13C),
        ("cpu:sandybridge", "stalled-cycles-frontend", 0x180010E), ("cpu:amdzen4", "ref-cycles", 0x100000120),
        ("cpu:amdzen4", "cpu-cycles", 0x76), ("cpu:amdzen4", "bus-cycles", None),
        ("cpu:neoverse-n2", "branch-instructions", 0x21), ("cpu:power10", "instructions", 0x500FA),
    ],
)  # fmt: skip
def test_the_raw_event_behind_a_generic_one(root, name, config):
    machine = pmuscan.scan(root)
    assert machine.index.evidence.raw_config(machine.core_pmus[0], name) == config


@pytest.mark.parametrize(("midr", "like"), [("0x411fd841", "neoverse-v3ae"), ("0x6d0fd490", "neoverse-n2")])
def test_a_core_that_linuxs_mapfile_lacks_has_the_events_and_formulas_of_its_twin(midr, like):
    def offers(machine):
        metrics = {
            metric.name: machine.plan(metrics=[metric.name]).perf_args for metric in machine.metrics("std_topdown")
        }
        return {info.name for info in machine.events()}, metrics

    events, metrics = offers(pmuscan.scan(f"cpu:{midr}"))
    assert (events, metrics) == offers(pmuscan.scan(f"cpu:{like}")) and "std.retiring" in metrics


def test_a_catalogs_own_row_comes_before_a_correction(tmp_path):
    files = {f"arm64/{name}/a.json": [event("mine", code)] for name, code in (("v3ae", "0x1"), ("v3", "0x2"))}
    write_files(tmp_path, files | {"arm64/mapfile.csv": "0x410fd830,v1,v3ae,core\n0x410fd840,v1,v3,core\n"})
    assert configs(pmuscan.scan("cpu:0x410fd840", catalogs=tmp_path), "mine") == {"armv8_pmuv3_0": 2}


def test_cobalt_100_is_an_early_n2_in_a_formula(tmp_path):
    entries = [{"MetricName": f"is{midr}", "MetricExpr": f"r1 if strcmp_cpuid_str(0x{midr}) else r2"} for midr in IDS]
    machine = pmuscan.scan("cpu:azure-cobalt-100", catalogs=write_files(tmp_path, {"m.json": entries}) / "m.json")
    assert [machine.plan(metrics=[f"is{midr}"]).groups[0].events[0].attr.config for midr in IDS] == [1, 1, 2]
