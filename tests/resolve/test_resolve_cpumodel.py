import pytest
from support import HYBRID, SERVER, configs, event, run, write_files

import pmuscan
from pmuscan.catalog.locations import builtin_catalog

CPUS = pmuscan.cpus(user_catalogs=False)
CORE_UNITS = {
    "": None,
    "cpu_core": "cpu_core",
    "cpu_atom": "cpu_atom",
    "cpu_lowpower": "cpu_lowpower",
    "CPU-M-CF": None,
}


@pytest.mark.parametrize("cpu", CPUS, ids=lambda cpu: cpu.name)
def test_every_core_event_of_every_cpu_encodes(cpu):
    """The names come from the table itself, as a listing leaves out what cannot be encoded."""
    machine = pmuscan.scan(f"cpu:{cpu.name}")
    assert (machine.cpuid, machine.arch) == (cpu.cpuid, cpu.arch)
    (choice,) = builtin_catalog().for_cpu(machine.hardware.arch_family, cpu.cpuid, pytest.fail)
    assert choice.table.name.endswith("/" + cpu.table)
    wanted = [
        (CORE_UNITS[scope.unit] or machine.core_pmus[0].name, name)
        for scope, named in choice.table.contents.events.items()
        for name in (named if scope.unit in CORE_UNITS else ())
    ]
    assert len(wanted) > 20
    for pmu, name in wanted:
        assert pmu in configs(machine, name), name
    assert len(machine.warnings) == 1 and "model" in machine.warnings[0]


def test_every_table_has_a_cpu():
    tables = {choice.table.name.rpartition("/")[2] for choice in builtin_catalog().every_table() if choice.cpus}
    assert tables - {cpu.table for cpu in CPUS} == {"n13"}  # nds32, which has no driver any more


@pytest.mark.parametrize("tree", [SERVER, HYBRID], ids=["server", "hybrid"])
def test_a_model_has_the_formats_and_sysfs_events_of_the_machine(tree):
    whole = pmuscan.scan(tree)
    model = pmuscan.scan(f"cpu:{whole.cpuid}")
    assert [pmu.name for pmu in model.core_pmus] == [pmu.name for pmu in whole.core_pmus]
    for real in whole.core_pmus:
        made = model.pmus[real.name]
        assert made.formats == real.formats
        assert {name: made.events[name].terms for name in real.events} == {
            name: found.terms for name, found in real.events.items()
        }


@pytest.mark.parametrize(
    ("root", "spec", "wanted"),
    [
        ("cpu:sapphirerapids", "l2_rqsts.miss", {"cpu": 0x3F24}),
        ("cpu:Sapphire Rapids", "tx-start", {"cpu": 0x1C9}),
        ("cpu:GenuineIntel,6,143,8", "slots", {"cpu": 0x400}),
        ("cpu:GenuineIntel-6-97-2", "mem-stores", {"cpu_core": 0x2CD, "cpu_atom": 0x6D0}),
        ("cpu:genuineintel-6-c5-2", "cpu_*/event=1/", {"cpu_core": 1, "cpu_atom": 1, "cpu_lowpower": 1}),
        ("cpu:GenuineIntel-6-C6-2", "cpu_*/event=1/", {"cpu_core": 1, "cpu_atom": 1}),
        ("cpu:amdzen4", "ref-cycles", {"cpu": 0x100000120}),
        ("cpu:neoverse-v2", "stall_slot", {"armv8_pmuv3_0": 0x3F}),
        ("cpu:0x410fd4f0", "stall_slot", {"armv8_pmuv3_0": 0x3F}),
        ("cpu:arm/neoverse-n2-v2", "stall_slot", {"armv8_pmuv3_0": 0x3F}),
        ("cpu:cortex-a53", "l2d_cache_refill", {"armv8_pmuv3_0": 0x17}),
    ],
)
def test_a_cpu_by_name_or_id(root, spec, wanted):
    assert configs(pmuscan.scan(root), spec) == wanted


def test_cores_that_share_a_table_keep_their_own_facts():
    slots = {
        name: pmuscan.scan(f"cpu:{name}").core_pmus[0].number_cap("slots") for name in ("0x410fd490", "0x411fd4f1")
    }
    assert slots == {"0x410fd490": 5, "0x411fd4f1": 8}


@pytest.mark.parametrize(
    ("root", "words"),
    [
        ("cpu:zen4", "did you mean amdzen4?"),
        ("cpu:saphirerapids", "did you mean sapphirerapids"),
        ("cpu:", "`pmuscan cpus` lists them"),
        ("cpu:amdzen*", "a root is one CPU"),
        ("cpu:GenuineIntel-6-55", "stepping"),
        ("cpu:0x410fdff0", "no event table is for this CPU id"),
    ],
)
def test_an_unknown_cpu_is_refused(root, words):
    result = run("pmus", "--root", root)
    assert result.status == 2 and words in result.err


def test_a_cpu_that_only_a_catalog_knows_gets_an_assumed_driver(tmp_path):
    table = [event("NEW.ONE", "0x12", UMask="0x3", Unit=unit) for unit in ("cpu_core", "cpu_atom")]
    write_files(tmp_path, {"x86/mapfile.csv": "GenuineIntel-19-7,v1,newlake,core\n", "x86/newlake/a.json": table})
    assert [row["name"] for row in run("cpus", "new*", "--catalog", tmp_path, "--json").json] == ["newlake"]
    machine = pmuscan.scan("cpu:newlake", catalogs=tmp_path)
    assert configs(machine, "new.one") == {"cpu_core": 0x312, "cpu_atom": 0x312}
    assert any("does not know the driver of newlake" in warning for warning in machine.warnings)


def test_cpus_takes_a_glob_or_a_part_of_a_name():
    rows = run("cpus", "AMDZEN[12]", "--json").json
    assert [(row["name"], row["arch"]) for row in rows] == [("amdzen1", "x86_64"), ("amdzen2", "x86_64")]
    assert "neoverse-v2" in run("cpus", "verse").out
    missing = run("cpus", "skylack", "--json")
    assert (missing.status, missing.json) == (1, []) and "did you mean skylake" in missing.err


def test_a_model_says_what_it_is():
    result = run("encode", "cpu_cycles", "--root", "cpu:neoverse-v2")
    assert result.status == 0 and "model" in result.err and "type numbers" in result.err


@pytest.mark.parametrize("command", [("list",), ("encode", "l2_rqsts.miss"), ("search", "l2", "misses")])
def test_a_cpuid_without_a_core_pmu_points_to_the_model(command):
    result = run(*command, "--root", "preset:vm-no-pmu", "--cpuid", "GenuineIntel-6-8F-8")
    assert "--root cpu:GenuineIntel-6-8F-8" in result.err
