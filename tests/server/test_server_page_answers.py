"""The page answers the question that was asked last, and no other."""

import signal
import subprocess
from urllib.parse import urlsplit

import pytest
from selenium.webdriver import Keys
from server_support import MARKUP, eventually, serving
from support import ARM, HYBRID, SERVER, VM

import pmuscan

SILENT = "does not answer"


def test_back_and_forward_walk_through_the_views(page, service):
    def view():
        return page.settle().all("#machine", "node.value") + page.all("#detail h2") + page.all("#search", "node.value")

    page.open(service)
    views = [view()]
    for step in (
        lambda: page.choose_machine("server"),
        lambda: page.type("task-clock"),
        lambda: page.click("#results li"),
        lambda: page.click("[data-choice=uncore_cha]"),
    ):
        step()
        views.append(view())
    assert views[-2:] == [["server", "task-clock", "task-clock"], ["server", "uncore_cha", "task-clock"]]
    for earlier in reversed(views[:-1]):
        page.browser.back()
        eventually(lambda earlier=earlier: view() == earlier)
    page.browser.forward()
    eventually(lambda: view() == views[1])


def test_the_list_and_the_details_return_with_the_service(page):
    with serving("--root", VM) as service:
        page.open(service, q="clock")
        name = page.settle().all("#results .name")[0]
    page.click("#results li")
    page.wait("#detail", SILENT)
    page.click("#deprecated")
    page.wait("#count", SILENT)
    page.wait("#problem", SILENT)
    with serving("--root", VM, "--port", urlsplit(service.url).port):
        page.wait("#detail .title", name)
        page.wait("#results .name", "task-clock")
        assert SILENT not in page.settle().all("body")[0]


def test_a_service_that_hangs_gives_a_loading_sign_and_then_a_message(page):
    with serving("--root", HYBRID) as service:
        page.open(service, q="faults", event="cycles")
        page.settle().wait("#detail .outcome")
        service.process.send_signal(signal.SIGSTOP)
        try:
            # In one step with the click, so that the time cannot run out between the two.
            shown = page.all("#results li:first-child", "(node.click(), document.querySelector('#detail').textContent)")
            assert shown == ["Loading…"]
            page.wait("#detail", SILENT)
            page.wait("#problem", SILENT)
        finally:
            service.process.send_signal(signal.SIGCONT)
        page.wait("#detail .title", "faults")


def test_switching_machines_while_the_service_is_down_leaves_no_old_answer(page):
    with serving("--root", HYBRID, "--machine", f"arm={ARM}") as service:
        page.open(service, event="cycles", e="cycles")
        assert "cpu_atom" in page.settle().all("main")[0]
    page.choose_machine("arm")
    for panel in ("#detail", "#hardware", "#count", "#plan"):
        page.wait(panel, SILENT)
    assert "cpu_atom" not in page.all("main")[0]
    assert page.all("#results li") == []
    assert "aarch64" in page.all("#facts")[0]


def test_a_typed_group_with_spaces_shows_its_members_and_bits(page, service):
    page.open(service, machine="server")
    page.type("branches:u")
    assert page.all("#detail .title") == ["branches:u"]
    page.type("{cycles, instructions}")
    assert page.all(".group code") == ["cycles", "instructions"]
    assert page.all(".word figcaption b") == [
        hex(e.attr.config) for e in pmuscan.scan(SERVER).encode("cycles,instructions")
    ]
    page.type("two words")
    assert page.all("#detail .verdict") == []


def test_the_same_event_twice_is_drawn_with_each_ones_modifiers(page, service):
    page.open(service, machine="server", event="cycles:u,cycles:k")
    first, second = page.settle().all(".outcome dl")
    assert ("exclude_kernel" in first, "exclude_user" in second) == (True, True)


def test_an_added_leader_is_shown(page, service):
    page.open(service, machine="server", event="{topdown-retiring,topdown-bad-spec}")
    leader, *members = page.settle().all(".group li")
    assert "slots" in leader and leader.endswith("added as the leader")
    assert members == ["topdown-retiring", "topdown-bad-spec"]


def test_a_long_spec_is_taken_whole(page, service):
    spec = ",".join(f"cpu_core/event={code:#x},umask=0x1,cmask=2/" for code in range(0x10, 0x18))
    assert len(spec) > 281
    page.open(service)
    page.settle().paste(spec)
    assert page.settle().all(".word figcaption b") == [f"0x20001{code:x}" for code in range(0x10, 0x18)]
    assert page.all(".failure") == []


@pytest.mark.parametrize("spec", ["cpu_core/event=0xc0,cmask=?/", "cpu_core/l2_request.miss,cmask=?/", "{cycles"])
def test_a_refused_spec_gets_the_refusal_of_encode_and_nothing_to_copy(page, service, spec):
    page.open(service)
    page.type(spec)
    assert page.all("#detail .verdict") == [
        "no " + service.get("/v1/machines/local/encode", spec=spec).json[0]["error"]
    ]
    assert page.all("#detail .copyable, #detail .add") == []


def test_a_refusal_marks_its_column_and_offers_the_suggestions(page, service):
    page.open(service)
    page.type("cs,cpu/event=0xc0/")
    assert page.all(".column mark", "[node.previousSibling.textContent, node.textContent]") == [["cs,", "cpu"]]
    page.type("cpu/event=0xc0/")
    assert "column 1" in page.all(".verdict")[0]
    assert sorted(page.all(".offers .chip")) == ["cpu_atom/event=0xc0/", "cpu_core/event=0xc0/"]
    page.click(".offers .chip")
    assert page.settle().word("[data-word=config]") == 0xC0


def test_a_pmu_stays_chosen_when_it_or_its_cpus_are_clicked_again(page, service):
    page.open(service)
    for selector in ("[data-choice=cpu_atom]", "[data-choice=cpu_atom]", "#cpu-4", "#cpu-5"):
        page.click(selector)
        assert (page.settle().all("#detail .title"), page.address()["pmu"]) == (["cpu_atom"], ["cpu_atom"])
    page.click("#filter")
    assert "pmu" not in page.address()


def test_a_typed_instance_shows_that_instance(page, service):
    pmu = pmuscan.scan(SERVER).find_pmus("uncore_cha")[-1]
    page.open(service, machine="server", event="cycles")
    page.type(pmu.name)
    assert (page.all("#detail .title"), page.all("#detail dd")[0]) == ([pmu.name], str(pmu.type))
    assert page.all("#results .name")[0] == pmu.name
    page.press(Keys.ENTER)
    eventually(lambda: page.address().get("pmu") == [pmu.name])


def test_enter_opens_a_name_that_was_typed_while_the_machine_loaded(page, service):
    page.open(service, q="task-clock")
    page.settle().press(Keys.ENTER)
    eventually(lambda: page.focused() == "detail")
    assert page.settle().all("#detail .title") == ["task-clock"]


def test_descriptions_do_not_come_from_the_list(page, service):
    page.open(service, q="faults", event="demo.marked")
    assert page.wait("#detail .description") == [MARKUP]


@pytest.mark.parametrize("spec", ["{cycles,instructions}", "cpu_core/event=0x3c,name='a b'/", "cpu_*/event=0x3c/"])
def test_a_copied_spec_is_one_word_for_a_shell(page, service, spec):
    page.open(service, event=spec)
    copied = page.copy(".usage .copyable button")
    assert subprocess.check_output(["bash", "-c", f"printf '%s\\n' {copied}"], text=True) == spec + "\n"


def test_a_replaced_snapshot_is_announced(page, tmp_path):
    file = tmp_path / "it.snapshot"
    pmuscan.scan(HYBRID).write_snapshot(file)
    with serving("--root", file, "--refresh", "0.05") as service:
        page.open(service, event="l2_request.miss")
        page.wait("#detail .outcome")
        assert not page.is_in_view("#change")
        pmuscan.scan(VM).write_snapshot(file, overwrite=True)
        page.wait("#detail .verdict .no")
        assert page.is_in_view("#change") and page.wait("#change", "local has changed")
        page.click("#dismiss")
        assert not page.is_in_view("#change")


def test_an_absent_name_shows_the_other_machines_that_have_it(page, service):
    page.open(service, event="hnf_cache_miss")
    assert page.wait(".owners .chip") == ["arm", "mesh"]
    page.click(".owners .chip")
    page.wait("#detail .outcome", "arm_cmn_0")


@pytest.mark.parametrize(
    ("machine", "name", "support"),
    [
        ("local", "cycles", "supported"),
        ("local", "stalled-cycles-frontend", "unsupported"),
        ("local", "r1234", "unverified"),
    ],
)
def test_the_verdict_is_that_of_explain(page, service, machine, name, support):
    page.open(service, machine=machine, event=name)
    reason = service.get(f"/v1/machines/{machine}/explain", name=name).json["support_reason"]
    assert page.wait("#detail > .verdict") == [f"{support} {reason}"]
