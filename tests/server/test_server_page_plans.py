"""The page as the place to prepare a measurement."""

import json
import shlex

import pytest
from support import SERVER, run

Keys = pytest.importorskip("selenium.webdriver").Keys
SEATS = "[...node.querySelectorAll('[data-counter]')].map((seat) => [seat.dataset.counter, seat.lastChild.textContent])"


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
    drawn = page.settle().all(".counters", SEATS)
    page.browser.refresh()
    assert page.settle().all(".counters", SEATS) == drawn != []
    assert page.all(".add") == ["Remove from selection"]
    page.click(".add")
    page.click("[aria-label='Remove demo_ipc']")
    assert page.settle().all("#items code") == ["{branches,branch-misses}:u"]
    page.click(".clear")
    assert not page.is_in_view("#selection")


def test_each_group_is_drawn_on_its_counters_and_the_commands_are_the_same_plan(page, service, table):
    specs = [*(f"cpu/event={code:#x},umask=1/" for code in range(0xA1, 0xAD)), "{topdown-retiring,topdown-bad-spec}"]
    page.open(service, machine="server", e=specs, M="demo_ipc")
    plan = service.get("/v1/machines/server/plan", event=specs, metric="demo_ipc").json
    seated = [sorted([e["counter"], e["name"]] for e in group["events"] if e["counter"]) for group in plan["groups"]]
    assert [sorted(seats) for seats in page.settle().all(".counters", SEATS)] == seated
    assert len(seated) > 1
    assert page.wait(".seat", "added leader")
    assert min(page.all(".counters", "node.querySelectorAll('.seat').length")) >= len(plan["counters"][0]["names"])

    program, command, *options = shlex.split(page.copy("#plan .copyable:nth-child(1) button"))
    assert (program, command, options[0]) == ("pmuscan", "stat", "-a")
    assert json.loads(run("plan", *options[1:], "--json", "--root", SERVER, "--catalog", table).out) == plan
    assert page.copy("#plan .copyable:nth-child(2) button") == plan["perf_command"]


def test_instances_with_the_same_groups_are_drawn_once(page, service):
    page.open(service, machine="server", e=["uncore_cha/event=0x1/", "task-clock"])
    assert len(page.settle().all(".counters")) == 1
    assert page.wait(".planned h3", "uncore_cha")
    assert page.wait(".seat", "task-clock")


def test_a_selection_that_another_machine_refuses_can_still_be_mended(page, service):
    page.open(service, e=["cs", "cpu_atom/cycles/"])
    page.wait(".seat")
    page.choose_machine("server")
    page.wait("#plan .failure", "cpu_atom")
    assert page.all("#plan .copyable, .seat") == []
    page.click("[aria-label='Remove cpu_atom/cycles/']")
    page.wait("#plan .copyable", "pmuscan stat -a -e cs")
