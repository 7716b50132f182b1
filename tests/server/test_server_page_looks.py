"""The page on a phone, and the contrast of its text."""

import pytest
from server_support import eventually, serving
from support import SERVER

# WCAG 2's contrast ratio of each visible text, against the backgrounds of all that lies beneath it.
FAINT_TEXTS = """
const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
function luminance(colour, opacity = 1) {
  Object.assign(paint, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
  const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}
const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
const nodes = [...document.querySelectorAll("body *")].filter((node) => hasText(node) && node.checkVisibility());
const faint = nodes.flatMap((node) => {
  const styles = [];
  for (let at = node; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
  const back = styles.map((style) => luminance(style.backgroundColor)).at(-1);
  const text = luminance(styles.at(-1).color, styles.reduce((product, style) => product * style.opacity, 1));
  const ratio = (Math.max(back, text) + 0.05) / (Math.min(back, text) + 0.05);
  return ratio < 4.5 ? [`${node.className} ${node.textContent}: ${ratio.toFixed(2)}`] : [];
});
return [nodes.length, faint];
"""
LINES = (
    "(() => { const range = new Range(); range.selectNodeContents(node.lastChild);"
    " return range.getClientRects().length; })()"
)
EVERY_FIELD = "cpu_core/event=0x2a,umask=1,edge=1,pc=1,inv=1,cmask=3,eq=1,offcore_rsp=0x8000000000000001/"


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize(
    "view",
    [
        {"q": "l2 miss", "event": "l2_request.miss", "e": "cycles", "M": "demo_ipc"},
        {"event": EVERY_FIELD, "pmu": "cpu_core"},
        {"event": "cpu/event=0xc0/", "deprecated": "1", "q": "demo"},
        {"machine": "arm", "pmu": "arm_spe_0"},
        {"machine": "mesh", "event": "demo_lacking", "e": ["nothing", "cs"]},
        {"machine": "nowhere"},
    ],
    ids=lambda view: " ".join(map(str, view.values()))[:30],
)
def test_all_text_has_a_contrast_of_4_5(page, service, scheme, view):
    page.prefer(scheme)
    page.open(service, **view)
    checked, faint = page.settle().browser.execute_script(FAINT_TEXTS)
    assert page.all("body", "matchMedia('(prefers-color-scheme: dark)').matches") == [scheme == "dark"]
    assert checked > 5
    assert faint == []


def test_on_a_phone_a_tapped_pmu_or_event_comes_into_view(page, service):
    page.resize(390, 844)
    page.open(service, machine="server")
    page.click("[data-choice=uncore_cha]")
    assert page.settle().all("#detail .title") == ["uncore_cha"]
    assert page.is_in_view("#detail .title")
    page.click("#results li")
    assert page.settle().is_in_view("#detail .title")
    page.click(".add")
    page.click("#jump")
    assert page.is_in_view("#items")


def test_on_a_phone_back_brings_the_results_into_view_and_forward_the_details(page, service):
    page.resize(390, 844)
    page.open(service, machine="server", q="l2 miss")
    page.click("#results li:nth-child(3)")
    assert page.settle().is_in_view("#detail .title") and not page.is_in_view("#search")
    page.browser.back()
    eventually(lambda: page.is_in_view("#search") and page.is_in_view("#results li:nth-child(3)"))
    page.browser.forward()
    eventually(lambda: page.is_in_view("#detail .title") and not page.is_in_view("#search"))


def test_on_a_phone_the_field_table_has_whole_words_and_nothing_overflows(page, service):
    page.resize(390, 844)
    page.open(service, event=EVERY_FIELD, e=EVERY_FIELD, M="demo_ipc")
    assert set(page.settle().all(".fields :is(th, td)", LINES)) == {1}
    assert page.all("html, main, #detail, #selection", "node.scrollWidth - node.clientWidth") == [0] * 4


@pytest.mark.parametrize("width", [390, 1440])
def test_a_banner_stays_in_view(page, width):
    page.resize(width, 700)
    with serving("--root", SERVER) as service:
        page.open(service)
        page.settle().all("#hardware > :last-child", "node.scrollIntoView()")
    eventually(lambda: page.is_in_view("#problem"))
