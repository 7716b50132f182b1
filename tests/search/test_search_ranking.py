import functools

import pytest
from support import SERVER, event, run, with_table

import pmuscan
from pmuscan.search.glossary import glossary

ROOTS = {"server": SERVER, "amd": "preset:amd-server"}
# Model-labelled: for each phrase and CPU, one right answer that must be among the first five.
ANSWERS = """
branch mispredict       | server br_misp_retired.all_branches | amd ex_ret_brn_misp | neoverse-v2 br_mis_pred_retired
l2 misses               | server l2_rqsts.miss | amd l2_cache_req_stat.ic_dc_miss_in_l2 | neoverse-n1 l2d_cache_refill
memory bandwidth        | server cas_count_read | amd umc_cas_cmd.all | neoverse-v2 bus_access
false sharing           | server mem_load_l3_hit_retired.xsnp_fwd | skylake mem_load_l3_hit_retired.xsnp_hitm
cache line bouncing     | amd ls_dmnd_fills_from_sys.near_cache | neoverse-n1 l1d_cache_inval
last level cache misses | haswell longest_lat_cache.miss | amd l3_lookup_state.l3_miss | neoverse-n1 ll_cache_miss_rd
icache misses           | icelake frontend_retired.l1i_miss | amdzen5 ic_tag_hit_miss.instruction_cache_miss
data TLB misses         | skylake dtlb_load_misses.walk_completed | amdzen3 ls_l1_d_tlb_miss.all | a64fx l1d_tlb_refill
page table walks        | sierraforest dtlb_load_misses.walk_completed | cortex-a76 dtlb_walk
floating point operations | server fp_arith_inst_retired.scalar | amd fp_ret_sse_avx_ops.all | neoverse-n1 vfp_spec
front-end stalls        | skylake idq_uops_not_delivered.core | neoverse-n1 stall_frontend
remote memory           | server mem_load_l3_miss_retired.remote_dram | amd ls_dmnd_fills_from_sys.dram_io_far
unaligned loads         | server mem_inst_retired.split_loads | amd ls_misal_loads.ma64 | neoverse-n1 unaligned_ld_spec
store forwarding        | meteorlake ld_blocks.store_forward | amd ls_stlf
mispredicted indirect branches | server br_misp_retired.indirect | amd ex_ret_brn_ind_misp
divides                 | server arith.div_active | amd ex_div_count
uop cache misses        | server frontend_retired.dsb_miss | amd op_cache_hit_miss.op_cache_miss
power consumption       | amd energy-pkg
divider busy            | skylake arith.divider_active | amd ex_div_busy
divide unit stalls      | skylake arith.divider_active | amd ex_div_busy
memory barriers         | neoverse-n1 dmb_spec | lunarlake misc2_retired.lfence
function calls          | skylake br_inst_retired.near_call | amd ex_ret_near_ret | neoverse-n1 br_return_spec
cache line evictions    | skylake l2_lines_out.silent | neoverse-v2 l1d_cache_wb_victim
loop buffer             | skylake lsd.uops | amd de_src_op_disp.loop_buffer
branch misprediction penalty | lunarlake branch-misses
l2 misses per instruction | amd std.l2_mpki
instructions retired per second | amd instructions
brnach mispredcit       | server branch-misses
how many times did my program miss the L2 cache | server l2_rqsts.miss
"""
CASES = [
    (phrase.strip(), *answer.split())
    for phrase, *answers in (line.split("|") for line in ANSWERS.strip().splitlines())
    for answer in answers
]


@functools.cache
def machine(name):
    return pmuscan.scan(ROOTS.get(name, f"cpu:{name}"), user_catalogs=False)


def names(cpu, phrase, limit=None):
    return [hit.name for hit in machine(cpu).search(phrase, limit=limit)]


@pytest.mark.parametrize(("phrase", "cpu", "answer"), CASES)
def test_a_right_answer_is_in_the_first_five(phrase, cpu, answer):
    assert answer in names(cpu, phrase, 5)


@pytest.mark.parametrize("cpu", ["server", "amd", "neoverse-v2"])
def test_a_std_metric_comes_before_events(cpu):
    assert names(cpu, "l2 misses", 1) == ["std.l2_mpki"]
    assert names(cpu, "branch mispredictions", 1) == ["std.branch_miss_rate"]


def test_a_query_with_no_answer_never_loses_its_subject():
    assert names("skylake", "snoop traffic") == names("skylake", "snoop")
    assert names("neoverse-n1", "divider busy") == []
    assert pmuscan.scan("preset:vm-no-pmu").search("memory bandwidth") == []


def test_the_plain_event_comes_before_its_variants():
    assert names("server", "uops issued", 1) == ["uops_issued.any"]
    found = names("neoverse-n1", "l2 writebacks")
    assert found[0] == "l2d_cache_wb" and "l2d_cache_wb_victim" in found


def test_an_events_own_name_comes_first_and_others_follow():
    found = names("server", "L1-dcache-load-misses")
    assert found[0] == "l1-dcache-load-misses" and "mem_load_retired.l1_miss" in found


def test_another_cache_level_or_direction_is_no_answer():
    assert not [name for name in names("server", "l3 misses") if name.startswith(("l2_", "l1"))]
    assert not [name for name in names("server", "dram writes") if name.endswith(("_read", ".rd"))]
    assert names("cortex-a53", "l3 hits") == []


@pytest.mark.parametrize(
    "spellings",
    [
        ("miss", "misses", "missed", "MISSING"),
        ("branch mispredict", "br_misp", "br_mis_pred", "branch-misses", "mispredicted branches"),
        ("llc", "l3", "last-level cache"),
        ("dependency", "dependencies"),
    ],
)
def test_spellings_of_one_meaning(spellings):
    (meanings,) = {glossary().meanings(text) for text in spellings}
    assert meanings


def test_descriptions_count_but_less_than_names(tmp_path):
    entries = [
        event("XQ.A", BriefDescription="Cycles in which the frobnicator overflowed"),
        event("FROBNICATOR.OVERFLOW", "0x2"),
        event("XQ.B", "0x3", BriefDescription="Something else"),
    ]
    hits = with_table(SERVER, tmp_path, entries).search("overflows", "frobnicator")
    assert [hit.name for hit in hits] == ["frobnicator.overflow", "xq.a"]


def test_every_hit_can_be_pasted():
    arm = pmuscan.scan("preset:arm-server")
    hits = [hit for hit in arm.search("cycles") if hit.kind == "event"]
    assert len(hits) > 3
    for hit in hits:
        assert {found.pmu.name for found in arm.encode(hit.name)} == set(hit.pmus)


def test_the_command():
    result = run("search", "l2", "misses", "-n", "2", "--json", "--root", SERVER)
    assert [(row["kind"], row["name"], row["pmus"]) for row in result.json] == [
        ("metric", "std.l2_mpki", ["cpu"]), ("event", "l2_rqsts.miss", ["cpu"]),
    ]  # fmt: skip
    assert "-n 0 shows all" in run("search", "misses", "--root", SERVER).err


@pytest.mark.parametrize("phrase", ["xyzzy", "the of", "", "?!", "\u00e9\u4e2d"])
def test_nothing_found(phrase):
    result = run("search", phrase, "--json", "--root", SERVER)
    assert (result.status, result.json) == (1, []) and "nothing" in result.err


@pytest.mark.parametrize("args", [["miss"] * 33, ["miss", "-n", "-1"]])
def test_bad_usage(args):
    assert run("search", *args, "--root", SERVER).status == 2
