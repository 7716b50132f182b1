import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ARM, SERVER, configs, run, write_files

import pmuscan
from pmuscan.spec.spellings import without_foreign_syntax
from pmuscan.spec.syntax import parse_spec

SKYLAKE = {
    "extends": "cpu:skylakex",
    "pmus": {
        name: {"cpumask": "0", "formats": {"event": "config:0-7", "umask": "config:8-15", "thresh": "config:24-31"}}
        for name in ("uncore_imc_{0..1}", "uncore_cha_0")
    },
    "tracepoints": {"sched:sched_switch": 300},
}


@pytest.fixture(scope="module")
def skx():
    return pmuscan.scan(SKYLAKE, user_catalogs=False)


# The configs are libpfm4 4.13's.
@pytest.mark.parametrize(
    ("spec", "spelling", "config"),
    [
        ("INST_RETIRED:ANY_P", "inst_retired.any_p", 0xC0),
        ("inst_retired:any_p:k=1:u=0", "inst_retired.any_p:k", 0xC0),
        ("skx::L2_RQSTS:MISS:c=1:i:u", "l2_rqsts.miss/cmask=1,inv=1/u", 0x1803F24),
        ("skx::L2_RQSTS.MISS:c=0x10:e=y:t", "l2_rqsts.miss/cmask=0x10,edge=1,any=1/", 0x10243F24),
        ("L1D:REPLACEMENT", "l1d.replacement", 0x151),
        ("FP_ARITH:SCALAR_SINGLE", "fp_arith_inst_retired.scalar_single", 0x2C7),
        ("UNHALTED_CORE_CYCLES:u:k", "cpu_clk_unhalted.thread_p:uk", 0x3C),
        ("ix86arch::LLC_MISSES", "cache-misses", 0x412E),
        ("INST_RETIRED:ANY_P:e=0:i=0:c=0:intx=0:period=0:mg=0:mh=1:pinned=0", "inst_retired.any_p:H", 0xC0),
        ("INST_RETIRED:ANY_P:precise=2:period=1000", "inst_retired.any_p/period=1000/pp", 0xC0),
        ("INST_RETIRED:ANY_P/period=1000/", "inst_retired.any_p/period=1000/", 0xC0),
        ("MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=3", "cpu/event=0xcd,umask=1,ldlat=3/", 0x1CD),
        ("OFFCORE_RESPONSE_0:ANY_RESPONSE:DMND_DATA_RD", "offcore_response.demand_data_rd.any_response", 0x1B7),
        ("skx_unc_imc0::UNC_M_CAS_COUNT:RD", "uncore_imc_0/unc_m_cas_count.rd/", 0x304),
        ("skx_unc_imc1::UNC_M_CAS_COUNT:RD:WR:cpu=0", "uncore_imc_1/unc_m_cas_count.all,cpu=0/", 0xF04),
        ("skx_unc_imc0::UNC_M_CAS_COUNT:RD:t=2", "uncore_imc_0/unc_m_cas_count.rd,thresh=2/", 0x2000304),
        ("skx_unc_cha0::UNC_C_LLC_VICTIMS:LOCAL_E", "uncore_cha_0/unc_cha_llc_victims.local_e/", 0x2237),
        ("perf::CYCLES", "cycles", 0),
        ("perf::PERF_COUNT_HW_CACHE_L1D:MISS:READ:u=1", "l1-dcache-load-misses:u", 0x10000),
        ("PERF_COUNT_SW_PAGE_FAULTS_MAJ", "major-faults", 6),
        ("perf::sched:sched_switch", "sched:sched_switch", 300),
        ("perf_raw::r1c4", "r1c4", 0x1C4),
    ],
)
def test_libpfm_spellings(skx, spec, spelling, config):
    (found,) = skx.encode(spec)
    assert (found.name, found.attr.config) == (spelling, config)
    assert found.attr == skx.encode(spelling)[0].attr


@pytest.mark.parametrize(
    ("spec", "spelling", "config"),
    [
        ("UOPS_RETIRED.MS:c1:e1", "uops_retired.ms/cmask=1,edge=1/", 0x10404C2),
        ("UOPS_RETIRED.MS:c2:i1:USER", "uops_retired.ms/cmask=2,inv=1/u", 0x28004C2),
        ("INST_RETIRED.ANY_P:SUP", "inst_retired.any_p:k", 0xC0),
        ("TOPDOWN.SLOTS:perf_metrics", "topdown.slots", 0x400),
        # perf would OR these into the event's own fields, so they are written out.
        ("UOPS_RETIRED.MS:u0x80", "cpu/event=0xc2,umask=0x80,frontend=8/", 0x80C2),
        ("ARITH.DIV_ACTIVE:c2", "cpu/event=0xb0,cmask=2,umask=9/", 0x20009B0),
    ],
)
def test_intels_suffixes(spec, spelling, config):
    (found,) = pmuscan.scan(SERVER).encode(spec)
    assert (found.name, found.attr.config) == (spelling, config)


@pytest.mark.parametrize(
    "spec", ["l2_rqsts.miss:e", "cycles:uk", "sched:sched_switch", "mem:0x1000/8:w", "4:0x3c", "cpu/event=1,name=A:B/"]
)
def test_what_perf_takes_keeps_its_meaning(skx, spec):
    assert skx.encoder.perf_spelling(spec) == spec
    assert skx.encoder.perf_spelling(f"{spec},L1D:REPLACEMENT") == f"{spec},l1d.replacement"


def test_lists_and_groups(skx):
    events = skx.encode("{cycles, INST_RETIRED:ANY_P:c=1}:u,skx::L2_RQSTS:MISS:k")
    assert [(found.attr.config, found.group, found.attr.exclude_kernel) for found in events] == [
        (0, 0, True), (0x10000C0, 0, True), (0x3F24, None, False),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("spec", "column", "words"),
    [
        ("spr::INST_RETIRED:ANY_P", 1, "this CPU is skylakex, whose codes may differ; did you mean skx::?"),
        ("bdx_unc_imc0::UNC_M_CAS_COUNT:RD", 1, "names a PMU of broadwellx"),
        ("skx_unc_imc5::UNC_M_CAS_COUNT:RD", 1, "uncore_imc_5, which this machine lacks"),
        ("nope::X", 1, "no libpfm4 prefix"),
        ("cs,L2_RQSTS:MISSS", 4, "no unit mask MISSS in the tables for this machine; did you mean l2_rqsts.miss,"),
        ("skx::L2_RQSTS", 1, "needs a unit mask; did you mean l2_rqsts.miss"),
        ("MEM_LOAD_RETIRED:L1_HIT:L2_HIT", 1, "did you mean mem_load_retired.l1_hit, mem_load_retired.l2_hit?"),
        ("L2_RQSTS:MISS:RFO_HIT", 1, "no event of the tables combines"),  # together they would be all references
        ("FOO_BAR:BAZ", 1, "no event foo_bar.baz in the tables"),
        ("INST_RETIRED:ANY_P:u=0", 20, "nothing would be counted"),
        ("INST_RETIRED:ANY_P:c=010", 20, "no leading zero"),
        ("INST_RETIRED:ANY_P:c=1:c=2", 24, "given twice"),
        ("INST_RETIRED:ANY_P:fe_thres=2", 20, "no certain translation"),
        ("cs,INST_RETIRED:ANY_P:c=256", 4, "0..255"),
        ("INST_RETIRED:ANY_P:c=1,cycless", 24, "no event 'cycless'"),
        ("PERF_COUNT_HW_CACHE_L1D", 1, ":READ:MISS"),
        ("PAPI_L2_DCM", 1, "`pmuscan search l2 data miss`"),
        ("cycles:z", 8, "unknown modifier 'z'"),
        ("sched:nope", 1, "no tracepoint"),
    ],
)
def test_refusals(skx, spec, column, words):
    with pytest.raises(pmuscan.SpecError) as caught:
        skx.encode(spec)
    assert (caught.value.spec, caught.value.column) == (spec, column)
    assert words in str(caught.value)


def test_a_disputed_name_warns(skx):
    (found,) = skx.encode("UOPS_RETIRED:STALL_CYCLES")
    assert found.attr.config == 0x18002C2 and "libpfm4 encodes this name as config=0x18001c2" in found.warnings[0]
    assert not skx.encode("uops_retired.stall_cycles")[0].warnings


def test_other_cpus():
    assert configs(pmuscan.scan("cpu:amdzen4"), "amd64_fam19h_zen4::RETIRED_INSTRUCTIONS:u") == {"cpu": 0xC0}
    hybrid = pmuscan.scan("cpu:alderlake")
    assert configs(hybrid, "INST_RETIRED:ANY_P") == {"cpu_core": 0xC0, "cpu_atom": 0xC0}
    assert configs(hybrid, "adl_grt::INST_RETIRED:ANY_P:c=1") == {"cpu_atom": 0x10000C0}
    assert configs(pmuscan.scan("preset:arm-big-little"), "arm_ac76::INST_RETIRED:u=1") == {"armv8_cortex_a76": 8}
    with pytest.raises(pmuscan.SpecError, match="names a PMU of skylakex"):
        pmuscan.scan(ARM).encode("skx::INST_RETIRED")


@pytest.mark.parametrize(
    ("cpu", "spec", "config", "theirs"),
    [
        ("amdzen5", "amd64_fam1ah_zen5::RETIRED_INSTRUCTIONS", 0xC0, None),
        ("graniterapids", "gnr::OCR:DEMAND_RFO_DRAM", 0x12A, None),
        ("alderlake", "adl_glc::L2_REQUEST:RFO_MISS", 0x2224, None),
        ("alderlake", "adl_glc::CPU_CLK_UNHALTED:C01", 0x10EC, "config=0x103c"),
        ("alderlake", "adl_grt::TOPDOWN_RETIRING:ALL", 0xC2, None),
    ],
)
def test_cpus_that_came_after_libpfm_4_13(cpu, spec, config, theirs):
    (found,) = pmuscan.scan(f"cpu:{cpu}", user_catalogs=False).encode(spec)
    assert found.attr.config == config
    assert [theirs in warning for warning in found.warnings] == ([True] if theirs else [])


def test_arms_name_for_the_hypervisor_level():
    (found,) = pmuscan.scan("cpu:neoverse-n1").encode("arm_n1::CPU_CYCLES:u=0:k=1:hv=1")
    assert found.name == "cpu_cycles:kh"


def test_the_refusal_names_a_missing_pmu():
    with pytest.raises(pmuscan.SpecError, match=r"no such PMU \(uncore_cha\)"):
        pmuscan.scan("cpu:skylakex").encode("UNC_C_TOR_INSERTS:IA")


def test_without_a_core_pmu_the_refusal_says_so():
    with pytest.raises(pmuscan.SpecError) as caught:
        pmuscan.scan("preset:vm-no-pmu").encode("INST_RETIRED:ANY_P")
    assert caught.value.kind == "no-core-pmu"


def test_the_commands_take_them(tmp_path):
    spec, root = "spr::L2_RQSTS:MISS:c=1", ("--root", SERVER)
    assert run("encode", spec, *root).out.startswith(f"{spec} = l2_rqsts.miss/cmask=1/\n")
    assert run("explain", "L2_RQSTS:MISS", *root).status == 0
    assert run("decode", spec, "--json", *root).json[0]["matches"]
    assert "cmask=1" in run("plan", "-e", spec, "--json", *root).json["perf_args"][1]
    checks = write_files(tmp_path, {"c.yaml": f'machines: ["cpu:sapphirerapids"]\nchecks:\n  - events: ["{spec}"]\n'})
    assert run("check", checks / "c.yaml").status == 0


def test_syntax_can_be_checked_with_no_machine():
    assert len(parse_spec(without_foreign_syntax("{skx::A:B:c=1,cycles:u},mem:0x10/8:w,A:c=1"))) == 3
    with pytest.raises(pmuscan.SpecError):
        parse_spec(without_foreign_syntax("{skx::A:B"))


PIECES = "skx perf rapl skx_unc_imc0 :: : : : , { } / = . L2_RQSTS MISS UNC_M_CAS_COUNT RD cycles c e i u k 1 0x SUP r1"


@given(st.lists(st.sampled_from(PIECES.split()), max_size=9).map("".join))
def test_any_mixture_encodes_or_is_refused_within_the_spec(skx, spec):
    try:
        assert skx.encode(spec)
    except pmuscan.SpecError as error:
        assert error.spec == spec and 1 <= error.column <= len(spec) + 1
