"""The page, in each browser."""

import re
from pathlib import Path

from selenium.webdriver import Keys
from server_support import MARKUP, TOKEN, eventually, serving
from support import ARM, HYBRID, VM, write_files

import pmuscan
from pmuscan import server


def test_the_map_colours_cpus_by_core_pmu_and_shows_caps(page, service):
    page.open(service)
    page.wait(".cpu")
    assert page.all(".cpu", "node.dataset.pmu") == ["cpu_core"] * 4 + ["cpu_atom"] * 4
    background = "getComputedStyle(node).backgroundColor"
    atom, core = page.all(".card .swatch", background)
    assert atom != core
    assert page.all(".cpu", background) == [core] * 4 + [atom] * 4
    caps = page.all(".card:has([data-choice=cpu_core]) dt", "[node.textContent, node.nextSibling.textContent]")
    assert dict(caps) == pmuscan.scan(HYBRID).pmus["cpu_core"].caps
    loaded = page.browser.execute_script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(url.startswith(service.url) for url in loaded)


def test_the_map_shows_each_cpus_spe(page, service):
    page.open(service, machine="arm")
    page.wait(".cpu")
    assert page.all(".cpu", "node.dataset.spe") == [None] * 2 + ["arm_spe_0"] * 4 + ["arm_spe_1"] * 2
    assert page.all(".cpu .spe") == ["S0"] * 4 + ["S1"] * 2
    page.click("[data-choice=arm_spe_1]")
    page.wait("#detail .fields", "inv_data_src_filter")
    assert page.all(".cpu:not(.faded)", "+node.dataset.cpu") == [6, 7]
    eventually(lambda: page.all("#results .name") == ["arm_spe_1//"])


def test_a_search_and_a_click_give_bits_a_spec_and_the_reason(page, service):
    page.open(service)
    page.wait("#results li")
    page.press("l2_request mis")
    machine = pmuscan.scan(HYBRID)
    assert set(page.settle().all("#results .name")) >= {info.name for info in machine.events("l2_request mis")}
    page.type("l2_request.miss").click("#results li")
    (name,) = page.wait("#detail .title")
    words = [event.attr.words for event in machine.encode(name)]
    assert [page.word(f".outcome:nth-of-type({at}) [data-word=config]") for at in (1, 2)] == [w[0] for w in words]
    assert [machine.encode(spec)[0].attr.words for spec in page.all(".outcome > .copyable code")] == words
    assert page.wait(".judged", "cpu_core: Unit cpu_core is the PMU's name")
    assert page.copy(".usage .copyable button") == name


def test_all_64_bits_of_a_word_are_exact(page, service):
    page.open(service, event="cpu_core/event=0x2a,offcore_rsp=0x8000000000000001/")
    page.wait(".word")
    assert page.word("[data-word=config1]") == 0x8000000000000001


def test_a_generic_event_and_one_with_parameters_have_layouts_too(page, service):
    page.open(service, event="cpu_core/L1-icache-load-misses/")
    page.wait(".word")
    rows = page.all(".fields tbody tr", "[node.cells[0].textContent, node.cells[2].textContent]")
    assert dict(rows) == {"cache": "0x1", "operation": "0x0", "result": "0x1", "PMU type": "0x4"}
    page.open(service, machine="arm", q="watchpoint_up")
    page.click("#results li")
    page.wait(".verdict", "needs values")
    assert page.wait(".fields", "wp_val")
    assert page.all("#detail .copyable") == []
    page.click(".fill")
    assert "wp_val=?" in page.all("#search:focus", "node.value")[0]


def test_a_compat_match_and_an_absent_name_are_explained(page, service):
    page.open(service, machine="mesh", event="hnf_cache_miss")
    assert "as regex: matches" in page.wait(".judged", "identifier 43405")[0]
    page.press("hnf_cache_mis:u", Keys.ENTER)
    page.wait(".verdict .no")
    page.click("#detail .offers .chip")
    page.wait("#detail .title", "hnf_cache_miss:u")


def test_the_keyboard_alone_is_enough(page, service):
    page.open(service)
    page.wait("#results li")
    page.settle().press("page-faults", Keys.ARROW_DOWN)
    page.wait("#detail .title", "page-faults")
    page.press(Keys.ESCAPE, "l2_request", Keys.ARROW_DOWN, Keys.ARROW_DOWN, Keys.ENTER)
    eventually(lambda: page.focused() == "detail")
    second = page.all("#results .name")[1]
    assert page.all("#results [aria-selected=true] .name") == page.wait("#detail .title", second)
    page.settle().press(Keys.TAB)
    assert page.focused() == "Copy"
    eventually(lambda: page.press(Keys.TAB) or page.focused() == "map")
    page.press(Keys.END, Keys.ARROW_LEFT)
    assert page.all("#readout") == ["CPU 6 · cpu_atom"]
    page.press(Keys.ENTER)
    page.wait("#detail .title", "cpu_atom")
    page.press("/")
    assert page.focused() == "search"
    eventually(lambda: page.press(Keys.SHIFT, Keys.TAB) or page.focused() == "machine")
    page.press(Keys.ARROW_DOWN)
    page.wait("#facts", "GenuineIntel-6-8F")
    assert "machine=server" in page.browser.current_url


def test_a_long_list_is_drawn_as_it_is_scrolled(page, service):
    page.open(service, machine="server")
    drawn = len(page.wait("#results li"))
    assert drawn < int(page.all("#count")[0].split()[0].replace(",", ""))
    page.all("#results", "node.scrollTop = node.scrollHeight")
    eventually(lambda: len(page.all("#results li")) > drawn)


def test_table_text_stays_text(page, service):
    page.open(service, q="demo.marked bold", event="demo.marked")
    assert page.wait("#results .about")[:1] == page.wait("#detail .description") == [MARKUP]
    page.open(service, event=MARKUP, machine="local")
    assert page.wait("#detail .title") == [MARKUP]
    assert page.all("main img, main script") == []
    assert page.browser.title == "local · pmuscan"


def test_it_asks_for_the_token_and_follows_changes(page, tmp_path):
    write_files(tmp_path, {"token": TOKEN, "it.snapshot": pmuscan.scan(VM).snapshot()})
    with serving(
        "--root", tmp_path / "it.snapshot", "--token-file", tmp_path / "token", "--refresh", "0.05"
    ) as service:
        page.open(service)
        page.wait("#token:focus")
        page.press("wrong", Keys.ENTER)
        page.wait("#problem", "the token is wrong")
        page.press(TOKEN, Keys.ENTER)
        page.wait("#hardware", "None, so no hardware events")
        pmuscan.scan(ARM).write_snapshot(tmp_path / "it.snapshot", overwrite=True)
        eventually(
            lambda: service.get("/v1/machines/local", {"Authorization": f"Bearer {TOKEN}"}).json["arch"][0] == "a"
        )
        (tmp_path / "it.snapshot").write_text("pmuscan-snapshot 1\n")
        page.wait("#problem", "This is the last good state")
        page.wait("#facts", "aarch64")


def test_the_page_may_load_only_its_own_files(service):
    policy = service.get("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self'")
    assert "unsafe" not in policy
    for file in Path(server.__file__).with_name("static").iterdir():
        assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)|innerHTML", file.read_text()), file.name
