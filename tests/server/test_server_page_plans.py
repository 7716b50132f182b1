"""The page as the place to prepare a measurement."""

import json
import os
import shlex

import pytest
from selenium.webdriver import Keys
from server_browser import IS_WHOLLY_IN_VIEW
from server_support import eventually, serving
from support import SERVER, run

CELLS = "[...node.querySelectorAll('[data-counter]')].map((cell) => [cell.dataset.counter, cell.lastChild.textContent])"


def test_the_search_box_gives_the_hits_of_search_in_its_order(page, service):
    hits = service.get("/v1/machines/local/search", q="instructions per cycle").json
    page.open(service)
    page.type("instructions per cycle")
    shown = page.all("#results li", "[node.dataset.kind, node.firstChild.textContent]")
    assert shown[:5] == [[hit["kind"], hit["name"]] for hit in hits[:5]]
    assert "metric" in dict(shown[:5])


def test_a_metric_shows_its_formula_events_and_threshold(page, service):
    page.open(service, machine="server", q="tick of the clock")
    page.click("#results [data-kind=metric]")
    page.wait(".metric")
    facts = dict(page.all(".metric dt", "[node.textContent, node.nextSibling.textContent]"))
    assert (facts["formula"], facts["threshold"]) == ("instructions / cycles", "demo_ipc < 1")
    events = service.get("/v1/machines/server/metrics", q="demo_ipc").json[0]["events"]
    assert page.all(".metric .chip") == [*events, "Demo"]
    page.click(".metric .chip")
    assert page.settle().all("#detail .title") == events[:1]


def test_an_unavailable_metric_says_why_and_cannot_be_added(page, service):
    page.open(service, machine="server", event="demo_lacking")
    assert "no_such_event" in page.wait(".metric .verdict", "unavailable")[0]
    assert page.all(".add") == []


def test_events_and_metrics_are_collected_and_the_address_holds_them(page, service):
    page.open(service, machine="server", event="demo_ipc")
    page.click(".add")
    page.type("{branches,branch-misses}:u").click(".add")
    page.type("l2_rqsts.miss").press(Keys.SHIFT, Keys.ENTER)
    page.wait("#items", "l2_rqsts.miss")
    assert (page.address()["e"], page.address()["M"]) == (["{branches,branch-misses}:u", "l2_rqsts.miss"], ["demo_ipc"])
    drawn = page.settle().all(".counters", CELLS)
    page.browser.refresh()
    assert page.settle().all(".counters", CELLS) == drawn != []
    assert page.all(".add") == ["Remove from selection"]
    page.click(".add")
    page.click("[aria-label='Remove demo_ipc']")
    assert page.settle().all("#items code") == ["{branches,branch-misses}:u"]
    page.click(".clear")
    assert page.all("#items code") == []


def test_each_group_is_drawn_on_its_counters_and_the_commands_are_the_same_plan(page, service):
    specs = [*(f"cpu/event={code:#x},umask=1/" for code in range(0xA1, 0xAD)), "{topdown-retiring,topdown-bad-spec}"]
    page.open(service, machine="server", e=specs, M="demo_ipc")
    plan = service.get("/v1/machines/server/plan", event=specs, metric="demo_ipc").json
    assigned = [sorted([e["counter"], e["name"]] for e in group["events"] if e["counter"]) for group in plan["groups"]]
    assert [sorted(cells) for cells in page.settle().all(".counters", CELLS)] == assigned
    assert len(assigned) > 1
    assert page.wait(".cell", "added leader")
    assert min(page.all(".counters", "node.querySelectorAll('.cell').length")) >= len(plan["counters"][0]["names"])

    program, command, *options = shlex.split(page.copy("#plan [aria-label^='Copy pmuscan']"))
    assert (program, command, options[0]) == ("pmuscan", "stat", "-a")
    assert json.loads(run("plan", *options[1:], "--json", "--root", SERVER).out) == plan
    assert page.copy("#plan [aria-label^='Copy perf']") == plan["perf_command"]


def test_instances_with_the_same_groups_are_drawn_once(page, service):
    page.open(service, machine="server", e=["uncore_cha/event=0x1/", "task-clock"])
    assert len(page.settle().all(".counters")) == 1
    assert page.wait(".planned h3", "uncore_cha")
    assert page.wait(".cell", "task-clock")


def line(page, program):
    return page.all(f"#plan .copyable:has([aria-label^='Copy {program}']) code")


def test_names_that_are_typed_one_after_the_other_are_all_added(page, service):
    page.open(service, machine="server")
    page.type("l2_rqsts.miss").press(Keys.SHIFT, Keys.ENTER)
    page.wait("#detail .title", "l2_rqsts.miss")
    page.type("l2_rqsts.references")
    assert page.all("#detail .title") == []
    page.press(Keys.SHIFT, Keys.ENTER)
    page.wait("#items", "l2_rqsts.references")
    # With no pause for the list, and nothing cleared by hand.
    for name in ("branch-misses", "demo_ipc"):
        page.press(name, Keys.SHIFT, Keys.ENTER)
    eventually(lambda: len(page.all("#items code")) == 4)
    assert page.all("#items code") == ["l2_rqsts.miss", "l2_rqsts.references", "branch-misses", "demo_ipc"]


def test_what_another_machine_lacks_is_marked_and_the_rest_is_planned(page, vendor):
    lacking = ["l2_rqsts.miss", "l2_rqsts.references", "{cs,mem_load_retired.l3_miss}", "demo_stalls", "Stalls"]
    page.open(vendor, machine="intel", e=["cycles", *lacking[:3]], M=[*lacking[3:], "std.ipc"])
    assert page.settle().all(".lacking") == []
    page.choose_machine("amd")
    assert page.wait(".lacking code") == lacking
    assert {"cycles", "instructions"} <= set(page.all(".cell span"))
    assert line(page, "pmuscan")[0].startswith("pmuscan stat -a -e cycles -M std.ipc --catalog /")
    page.click(".reasons summary")
    assert all(name in reason for name, reason in zip(lacking, page.all(".reasons p"), strict=True))
    page.click(".reasons button")
    assert page.settle().all("#items code") == ["cycles", "std.ipc"]


@pytest.mark.parametrize(
    ("chosen", "cause", "advice"),
    [
        ({"e": "{" + ",".join(f"r{code}" for code in range(11, 21)) + "}"}, "can use only the", "Split the group"),
        ({"e": [f"r{code:x}" for code in range(1, 102)]}, "101 events and groups are past", "choose fewer"),
        ({"M": "Many"}, "131 metrics are past the limit of 128", "choose fewer"),
        ({"M": [f"demo_{number}" for number in range(131)]}, "131 metrics are past", "choose fewer"),
        ({"e": [f"r{code:x}" for code in range(1, 258)]}, "257 events is past the limit of 256", "fewer"),
    ],
    ids=["group", "events", "metric group", "metrics", "request"],
)
def test_a_selection_with_no_good_plan_says_why_and_what_to_do_and_keeps_its_line(page, vendor, chosen, cause, advice):
    page.resize(1280, 800)
    page.open(vendor, machine="intel", **chosen)
    page.settle()
    in_view = " ".join(page.all("#plan .warning", f"{IS_WHOLLY_IN_VIEW} ? node.textContent : ''"))
    assert cause in in_view and advice in in_view
    [names] = chosen.values()
    assert all(name in line(page, "pmuscan")[0] for name in ([names] if isinstance(names, str) else names))
    assert page.is_in_view("#plan .copyable")


def test_a_metric_with_nothing_to_count_gets_no_line(page, vendor):
    page.open(vendor, machine="intel", event="demo_pmem")
    assert page.wait(".metric .badge") == ["nothing to count"]
    assert (page.all(".metric dd")[0], page.all(".recording")) == ("0", [])
    page.click(".add")
    page.wait("#plan .warning", "nothing to count")
    assert page.all("#plan .copyable") == []
    assert page.all("#selection", "node.offsetHeight < innerHeight / 5") == [True]


@pytest.mark.parametrize("size", [(1280, 800), (1100, 800)])
def test_the_drawing_is_in_view_on_a_laptop(page, vendor, size):
    page.resize(*size)
    events = ["l2_rqsts.miss", "l2_rqsts.references", "cycles", "mem_load_retired.l3_miss"]
    page.open(vendor, machine="intel", e=events, M=["demo_stalls", "std.ipc", "std.memory_bandwidth_read"])
    assert page.settle().all(".planned:first-child .counters", IS_WHOLLY_IN_VIEW) == [True]
    assert page.all("#plan .copyable, .item", IS_WHOLLY_IN_VIEW) == [True] * 9


@pytest.mark.parametrize("last", ["[aria-label='Remove faults']", ".clear"])
def test_the_focus_stays_in_the_selection_as_its_items_go(page, service, last):
    page.open(service, e=["faults", "cs"])
    page.click("[aria-label='Remove cs']")
    assert page.settle().all(":focus", "node.ariaLabel") == ["Remove faults"]
    page.click(last)
    assert (page.settle().focused(), page.is_in_view("#items")) == ("selection", True)
    page.press("/")
    page.type("x")
    assert not page.is_in_view("#items")


def test_a_copied_line_has_the_catalog_that_its_metric_needs(page, service, table):
    page.open(service, machine="server", M="demo_ipc")
    _, _, _, *options = shlex.split(page.copy("#plan [aria-label^='Copy pmuscan']"))
    assert options == ["-M", "demo_ipc", "--catalog", str(table)]
    assert run("plan", *options, "--root", SERVER).status == 0 != run("plan", *options[:2], "--root", SERVER).status


def test_a_line_with_metrics_of_an_added_catalog_says_so(page, tmp_path, table):
    assert run("catalog", "add", table, "--name", "demo", "--root", SERVER).status == 0
    with serving("--root", SERVER, env={"XDG_DATA_HOME": os.environ["XDG_DATA_HOME"]}) as service:
        page.open(service, M="demo_ipc")
        page.wait("#plan .note", "pmuscan catalog fetch")
        assert line(page, "pmuscan") == ["pmuscan stat -a -M demo_ipc"]
