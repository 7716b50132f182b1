// Turns what the user does into changes of the address, and asks each panel the question that the address holds.

import { changeAddress, chosen, readAddress } from "./address.js";
import { highlightCpus } from "./cpumap.js";
import { pmuDetail, specDetail, welcomeDetail } from "./detail.js";
import { fill, page } from "./dom.js";
import { findEntries } from "./entries.js";
import { Fleet } from "./fleet.js";
import { hardwareView } from "./hardware.js";
import { namesPmu } from "./names.js";
import { Panel } from "./panel.js";
import { Results } from "./results.js";
import { itemsView, planView } from "./selection.js";
import { isSpec } from "./specs.js";

const TYPING_MILLISECONDS = 80;
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };
const narrow = matchMedia("(max-width: 820px)");

const actions = {
  open: (event) => (choose({ event }), reveal(page.detail)),
  type: (q) => (choose({ q, event: "" }), page.search.focus()),
  visit: (machine) => choose({ machine, pmu: "" }),
  add: (option, name) => choose({ [option]: [...new Set([...chosen[option], name])] }),
  remove: (option, name) => choose({ [option]: chosen[option].filter((other) => other !== name) }),
  toggle: (option, name) => actions[chosen[option].includes(name) ? "remove" : "add"](option, name),
  clear: () => (choose({ e: [], M: [] }), page.search.focus()),
};

const fleet = new Fleet(update);
const results = new Results(page.results, page.search, chooseEntry);
const hardware = new Panel(page.hardware, (view) => (fill(page.hardware, view), markChoices()));
const list = new Panel(page.finder, showList, (count) => showList({ entries: [], count }));
const detail = new Panel(page.detail, showDetail, (view) => showDetail({ view, cpuLists: [] }));
const plan = new Panel(page.plan, (view) => fill(page.plan, view), showItems);
let shownCpus = [];
let typedUntil = 0;

function choose(changes, gesture) {
  changeAddress(changes, gesture);
  update();
}

function choosePmu(pmu) {
  choose({ pmu, event: "", q: answersItself(chosen.q) ? "" : chosen.q });
  if (narrow.matches) reveal(page.detail);
}

function chooseEntry({ kind, name }, how) {
  if (kind === "pmu") return how === "arrow" ? choose({ event: "" }, how) : choosePmu(name);
  choose({ event: name }, how === "arrow" ? how : null);
  if (how === "click") narrow.matches ? reveal(page.detail) : page.search.focus({ preventScroll: true });
}

/** A typed spec or PMU name is a question of its own, and is answered without Enter. */
function answersItself(text) {
  return isSpec(text.trim()) || Boolean(fleet.machine?.pmus && namesPmu(fleet.machine, text.trim()));
}

function reveal(node) {
  node.focus({ preventScroll: true });
  if (narrow.matches) node.scrollIntoView();
}

/** With `retry`, the panels whose questions failed ask them again. */
function update(retry = true) {
  fleet.update();
  const { machine } = fleet;
  const { q, pmu, deprecated, event, e, M } = chosen;
  const text = q.trim();
  const ask = (panel, question, load, blank = null) => {
    const answer = async (signal) => {
      if (fleet.isUnknown) await new Promise(() => {}); // the first look at the service changes the question
      await new Promise((resume) => setTimeout(resume, typedUntil - performance.now()));
      signal.throwIfAborted();
      await machine?.loaded();
      return machine ? load(signal) : blank;
    };
    panel.ask([fleet.isUnknown, machine?.key, question], answer, retry);
  };
  const subject = event || (isSpec(text) ? text : "");
  const loadDetail = (signal) => {
    if (subject) return specDetail(machine, subject, actions, signal);
    const name = namesPmu(machine, text) ? text : pmu;
    return name ? pmuDetail(machine, name, signal) : welcomeDetail();
  };
  ask(hardware, null, () => hardwareView(machine, choosePmu));
  ask(list, [text, pmu, deprecated], (signal) => findEntries(machine, { q, pmu, deprecated }, signal), { entries: [] });
  ask(detail, subject || [answersItself(text) && text, pmu], loadDetail, { cpuLists: [] });
  ask(plan, [e, M], (signal) => e.length + M.length > 0 && planView(machine, { e, M }, signal));
  markChoices();
}

function showList({ entries, count }) {
  results.show(entries, chosen.q, fleet.machine?.cores?.map(({ name }) => name) ?? []);
  fill(page.count, count);
  markChoices();
}

function showDetail({ view, cpuLists }) {
  fill(page.detail, view).scrollTop = 0;
  shownCpus = cpuLists;
  markChoices();
}

/** The items stay in reach while there is no plan, so that one which is refused can be removed. */
function showItems(notice) {
  fill(page.items, itemsView(chosen, actions));
  fill(page.plan, notice);
}

/** Brings the controls in line with the address. */
function markChoices() {
  const { q, pmu, deprecated, event, e, M } = chosen;
  if (page.search.value !== q) page.search.value = q;
  page.deprecated.checked = Boolean(deprecated);
  fill(page.filter, `${pmu} ×`).hidden = !pmu;
  page.filter.setAttribute("aria-label", `Stop showing only ${pmu}`);
  for (const button of page.hardware.querySelectorAll("[data-choice]")) {
    button.setAttribute("aria-pressed", button.dataset.choice === pmu);
  }
  for (const button of page.detail.querySelectorAll("[data-item]")) {
    const { option, item } = button.dataset;
    button.textContent = chosen[option].includes(item) ? "Remove from selection" : "Add to selection";
  }
  page.selection.hidden = page.jump.hidden = !e.length && !M.length;
  page.jump.textContent = `Selection (${e.length + M.length})`;
  results.mark(event || (answersItself(q) && q.trim()));
  highlightCpus(shownCpus);
}

page.search.addEventListener("input", () => {
  const q = page.search.value;
  const isReplaced = answersItself(q) || (isSpec(chosen.event) && chosen.event === chosen.q.trim());
  typedUntil = performance.now() + TYPING_MILLISECONDS;
  choose({ q, event: isReplaced ? "" : chosen.event }, "typing");
});

page.search.addEventListener("keydown", async (event) => {
  if (event.isComposing || (!(event.key in STEPS) && event.key !== "Enter")) return;
  event.preventDefault();
  await list.settled; // the key is for the list of what was just typed
  if (event.key !== "Enter") return results.move(STEPS[event.key]);
  results.move(0);
  const entry = results.entries[results.active];
  if (entry && event.shiftKey) actions.add(entry.kind === "metric" ? "M" : "e", entry.name);
  else if (entry) reveal(page.detail);
});

document.addEventListener("keydown", (event) => {
  const isWriting = event.target === page.search || event.target === page.token;
  if (isWriting || event.ctrlKey || event.metaKey || (event.key !== "/" && event.key !== "Escape")) return;
  event.preventDefault();
  page.search.focus();
  if (event.key === "/") page.search.select();
});

page.machine.addEventListener("change", () => actions.visit(page.machine.value));
page.deprecated.addEventListener("change", () => choose({ deprecated: page.deprecated.checked ? "1" : "" }));
page.filter.addEventListener("click", () => (choose({ pmu: "" }), page.search.focus()));
page.jump.addEventListener("click", () => reveal(page.selection));
addEventListener("popstate", () => (readAddress(), update()));

readAddress();
update();
fleet.watch();
