"""What the page makes of a typed name: the list, and the details of an event, a metric or a group."""

import pytest
from selenium.webdriver import Keys
from server_support import eventually, serving
from support import SERVER, event, run, write_files

import pmuscan

FACTS = "[node.textContent, node.nextSibling.textContent]"


def test_the_list_gives_an_encoding_only_where_all_its_pmus_share_it(page, service):
    page.open(service, q="mem-loads")
    assert page.settle().all("#results li:first-child :is(.about, .tag)") == ["", "cpu_atom", "cpu_core"]
    page.click("[data-choice=cpu_core]")
    assert page.settle().all("#results li:first-child :is(.about, .tag)") == [
        "event=0xcd,umask=0x1,ldlat=3",
        "cpu_core",
    ]


@pytest.mark.parametrize(
    ("pmu", "name"), [("uncore_cha_3", "unc_cha_clockticks"), ("", "unc_cha_clockticks"), ("", "unc_m_cas_count.rd")]
)
def test_what_is_copied_and_added_is_for_the_chosen_instance_or_else_for_all(page, vendor, pmu, name):
    machine = pmuscan.scan("preset:intel-server")
    wanted = [(event.pmu, event.attr) for event in machine.encode(name) if pmu in ("", event.pmu.name)]
    assert len(wanted) == 1 if pmu else len(wanted) > 1
    page.open(vendor, machine="intel", pmu=pmu)
    page.type(name).press(Keys.SHIFT, Keys.ENTER)
    page.wait(".add", "Remove")
    for spec in (page.copy(".outcome > .copyable button"), page.copy(".usage button"), *page.address()["e"]):
        assert [(event.pmu, event.attr) for event in machine.encode(spec)] == wanted


def test_terms_name_each_instance_that_has_the_event_where_the_family_has_others(page, tmp_path):
    table = write_files(tmp_path, {"t.json": [event("demo.some", Unit=f"cha_{number}") for number in (1, 2)]})
    with serving("--root", "preset:intel-server", "--catalog", table / "t.json") as service:
        page.open(service, event="demo.some")
        [spec] = page.wait(".outcome > .copyable code")
    assert [event.pmu.name for event in pmuscan.scan("preset:intel-server").encode(spec)] == [
        "uncore_cha_1",
        "uncore_cha_2",
    ]


@pytest.mark.parametrize(
    ("name", "owners"),
    [
        ("l2_rqsts.miss", "intel"),
        ("fp_arith_inst_retired.double_fma", "No served machine has it, and no CPU in the tables does."),
        ("l1d_cache_refill", "No served machine has it."),
    ],
)
def test_an_absent_name_comes_first_and_enter_tells_who_has_it(page, vendor, name, owners):
    page.open(vendor, machine="amd")
    page.type(name)
    assert page.all("#results .name")[0] == name and "No event has this name" in page.all("#results .about")[0]
    page.press(Keys.SHIFT, Keys.ENTER)
    page.press(Keys.ENTER)
    assert page.wait(".owners") == [owners]
    assert (page.all("#detail .title"), page.is_in_view(".owners"), page.all(".item")) == ([name], True, [])


@pytest.mark.parametrize("name", ["demo.old", "cpu-cycles", "demo_lacking", "duration_time"])
def test_a_name_that_the_list_leaves_out_is_not_called_absent(page, service, name):
    page.open(service, machine="server")
    page.type(name)
    assert page.all("#results .name")[0] == name
    assert page.all("#results [data-kind=absent]") == []


def test_a_plain_word_finds_its_hits_first(page, service):
    page.open(service, q="bandwidth")
    kinds = page.settle().all("#results li", "node.dataset.kind")
    assert kinds[0] != "absent" == kinds[-1]


def test_a_metric_group_can_be_found_opened_and_added(page, vendor):
    page.open(vendor, machine="intel")
    page.type("topdownl1")
    assert page.all("#results li:first-child :is(.name, .tag)") == ["TopdownL1", "group"]
    page.press(Keys.SHIFT, Keys.ENTER)
    page.wait(".counters", "demo_stalls")
    members = page.settle().all(".members dd", "[...node.querySelectorAll('.chip')].map((chip) => chip.textContent)")
    assert members == [["demo_busy", "demo_stalls"], ["demo_latency"]]
    assert (page.address()["M"], page.all(".add")) == (["TopdownL1"], ["Remove from selection"])


def test_with_no_catalog_a_vendors_metric_points_to_catalog_fetch(page):
    with serving("--root", SERVER) as service:
        page.open(service)
        page.type("tma_frontend_bound")
        assert "pmuscan catalog fetch" in page.all("#results .about")[0]
        page.press(Keys.ENTER)
        page.wait("#detail .owners", "pmuscan catalog fetch")


def test_a_metric_that_cannot_be_computed_says_why_as_the_command_does(page, vendor):
    [metric] = vendor.get("/v1/machines/intel/metrics", q="demo_latency").json
    page.open(vendor, machine="intel", q="demo_latency", event="demo_latency")
    assert page.wait(".metric .verdict") == [f"no value It cannot be computed: {metric['reason']}"]
    assert page.settle().all(".add") == []
    assert page.all("#results li:first-child .tag") == ["metric", "no value"]


def test_a_formula_has_only_its_branch_with_links_and_a_threshold_its_unit(page, vendor):
    page.open(vendor, machine="intel", event="demo_stalls")
    facts = dict(page.settle().all(".metric dt", FACTS))
    assert facts["formula"] == "min(cycles, cpu/l2_rqsts.miss,cmask=4/) / demo_clocks"
    assert facts["threshold"] == "demo_stalls > 20% and demo_busy > 10% and demo_clocks > 5"
    assert "\\" not in page.all("#detail", "node.innerText")[0]
    assert page.all(".metric .link") == ["demo_clocks", "demo_busy", "demo_clocks"]
    page.click(".metric .link")
    eventually(lambda: page.all("#detail .title") == ["demo_clocks"])
    page.open(vendor, machine="intel", event="std.memory_bandwidth_read")
    assert dict(page.settle().all(".metric dt", FACTS))["formula"] == "64 * unc_m_cas_count.rd / duration_time"


@pytest.mark.parametrize(
    ("name", "goal"), [("l2_rqsts.miss",) * 2, ("std.backend_bound",) * 2, ("branches", "branch-instructions")]
)
def test_the_details_offer_the_perf_record_line(page, service, name, goal):
    page.open(service, machine="server", event=name)
    assert (
        page.copy(".recording button") == run("plan", "--record", goal, "--json", "--root", SERVER).json["perf_command"]
    )


def test_an_event_that_cannot_sample_says_so_and_one_that_only_samples_is_not_counted(page, service):
    page.open(service, machine="server", event="cas_count_read", e=["mem-loads", "cs"])
    page.wait(".recording .note", "cannot record")
    assert page.wait(".lacking code") == ["mem-loads"]
    page.click(".lacking button")
    page.wait(".recording code", "mem-loads")


@pytest.mark.parametrize(
    ("pasted", "spec"),
    [
        ("'{cycles,instructions}:u'", "{cycles,instructions}:u"),
        (' -e "cycles:u" ', "cycles:u"),
        ("\u201cbranch-misses\u201d", "branch-misses"),
        (r"'cpu/event=0x3c,name='\''a b'\''/'", "cpu/event=0x3c,name='a b'/"),
    ],
)
def test_a_pasted_spec_may_have_its_quotes(page, service, pasted, spec):
    page.open(service, machine="server")
    page.settle().paste(pasted).press(Keys.SHIFT, Keys.ENTER)
    assert page.wait("#items code") == page.wait("#detail .title") == [spec]
    assert page.settle().all(".lacking, .badge.no:not(.candidate *)") == []


@pytest.mark.parametrize(
    ("text", "panel", "cause"),
    [("x" * 300, "#count", "limit of 256 characters"), ("cs:" + "u" * 5000, "#detail", "limit of 4096 characters")],
    ids=["search", "spec"],
)
def test_a_text_that_is_too_long_is_told_so_in_plain_words(page, service, text, panel, cause):
    page.open(service)
    page.settle().paste(text)
    assert page.all(f"{panel} .failure")[0].endswith(f" is longer than the {cause}")
