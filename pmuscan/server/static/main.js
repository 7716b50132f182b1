// Turns what the user does into changes of the address, and asks each panel the question that the address holds.

import { changeAddress, chosen, readAddress } from "./address.js";
import { highlightCpus } from "./cpumap.js";
import { onChosenPmu, pmuDetail, specDetail, welcomeDetail } from "./detail.js";
import { fill, page } from "./dom.js";
import { findEntries } from "./entries.js";
import { Fleet } from "./fleet.js";
import { hardwareView } from "./hardware.js";
import { namesPmu } from "./names.js";
import { Panel, reportDefect } from "./panel.js";
import { Results } from "./results.js";
import { itemsView, markLacking, planView, statLine } from "./selection.js";
import { askedText, isSpec } from "./specs.js";

const TYPING_MILLISECONDS = 80;
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };
const OPTIONS = { metric: "M", group: "M", pmu: null, absent: null }; // of the entries that are no -e
const narrow = matchMedia("(max-width: 820px)");

const actions = {
  open: (event) => (choose({ event }), reveal(page.detail)),
  type: (q) => (choose({ q, event: "" }), page.search.focus()),
  visit: (machine) => choose({ machine, pmu: "" }),
  add: (option, name) => choose({ [option]: [...new Set([...chosen[option], name])] }),
  remove: ({ e = [], M = [] }) => choose({ e: without(chosen.e, e), M: without(chosen.M, M) }),
  toggle(option, name) {
    if (chosen[option].includes(name)) actions.remove({ [option]: [name] });
    else actions.add(option, name);
  },
};

const fleet = new Fleet(update);
const results = new Results(page.results, page.search, chooseEntry);
const hardware = new Panel(page.hardware, (view) => (fill(page.hardware, view), markChoices()));
const list = new Panel(page.finder, showList, (count) => showList({ entries: [], count }));
const detail = new Panel(page.detail, showDetail, (view) => showDetail({ view, cpuLists: [] }));
const plan = new Panel(page.plan, showPlan, showItems);
let shownCpus = [];
let typedUntil = 0;

function choose(changes, gesture) {
  changeAddress(changes, gesture, page.main.scrollTop);
  update();
}

function without(names, unwanted) {
  return names.filter((name) => !unwanted.includes(name));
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
function answersItself(typed) {
  const text = askedText(typed);
  return isSpec(text) || Boolean(fleet.machine?.pmus && namesPmu(fleet.machine, text));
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
  const text = askedText(q);
  const ask = (panel, question, load, blank = null) => {
    const answer = async (signal) => {
      if (fleet.isUnknown) await new Promise(() => {}); // the first look at the service changes the question
      await new Promise((resume) => setTimeout(resume, typedUntil - performance.now()));
      signal.throwIfAborted();
      if (machine && !machine.pmus) {
        await machine.loaded();
        update(false); // only now is it known whether the text names a PMU
      }
      return machine ? load(signal) : blank;
    };
    panel.ask([fleet.isUnknown, machine?.key, question], answer, retry);
  };
  const subject = event || (isSpec(text) ? text : "");
  const shownPmu = !subject && machine?.pmus && namesPmu(machine, text) ? text : pmu;
  const loadDetail = (signal) => {
    if (subject) return specDetail(machine, subject, pmu, actions, signal);
    return shownPmu ? pmuDetail(machine, shownPmu, signal) : welcomeDetail();
  };
  ask(hardware, null, () => hardwareView(machine, choosePmu));
  ask(list, [text, pmu, deprecated], (signal) => findEntries(machine, { q, pmu, deprecated }, signal), { entries: [] });
  ask(detail, [subject, shownPmu], loadDetail, { cpuLists: [] });
  ask(plan, [e, M], (signal) => e.length + M.length > 0 && planView(machine, { e, M }, actions, signal));
  markChoices();
}

function showList({ entries, count }) {
  results.show(entries, askedText(chosen.q), fleet.machine?.cores?.map(({ name }) => name) ?? []);
  fill(page.count, count);
  markChoices();
}

function showDetail({ view, cpuLists }) {
  fill(page.detail, view).scrollTop = 0;
  shownCpus = cpuLists;
  markChoices();
}

/** The items stay in reach while there is no plan, and so does their command when none will come. */
function showItems(notice) {
  const hasFailed = notice.matches(".failure") && fleet.machine && chosen.e.length + chosen.M.length > 0;
  fill(page.items, itemsView(chosen, actions));
  fill(page.plan, notice, hasFailed && statLine(fleet.machine, chosen));
  if (hasFailed) page.selection.classList.add("undrawn");
}

function showPlan(answer) {
  fill(page.plan, answer?.view);
  if (!answer) return;
  markLacking(answer.lacking);
  // It keeps its height while the next plan loads, so that the items stay under the pointer.
  page.selection.classList.toggle("undrawn", !page.plan.querySelector(".planned"));
}

/** Adds the marked entry, or else the first. The user may type the next name before this one's list has come. */
async function addEntry() {
  const { machine } = fleet;
  const question = { ...chosen };
  page.search.select();
  await machine.loaded();
  const isListed = chosen.q === question.q && page.finder.ariaBusy === "false";
  const { entries, active = 0 } = isListed ? results : await findEntries(machine, question);
  const entry = entries[Math.max(active, 0)];
  if (!entry) return;
  const { [entry.kind]: option = "e" } = OPTIONS;
  if (option) actions.add(option, await onChosenPmu(machine, entry.name, question.pmu));
  if (chosen.q === question.q) chooseEntry(entry, "enter");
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
  page.jump.hidden = !e.length && !M.length;
  page.selection.hidden = page.jump.hidden && !page.selection.contains(document.activeElement);
  page.jump.textContent = `Selection (${e.length + M.length})`;
  results.mark(event || (answersItself(q) && askedText(q)));
  highlightCpus(shownCpus);
}

page.search.addEventListener("input", () => {
  typedUntil = performance.now() + TYPING_MILLISECONDS;
  choose({ q: page.search.value, event: "" }, "typing");
});

page.search.addEventListener("keydown", async (event) => {
  if (event.isComposing || (!(event.key in STEPS) && event.key !== "Enter")) return;
  event.preventDefault();
  if (event.key === "Enter" && event.shiftKey) return fleet.machine && addEntry().catch(reportDefect);
  await list.settled; // the key is for the list of what was just typed
  results.move(STEPS[event.key] ?? 0);
  if (event.key === "Enter" && results.entries.length) reveal(page.detail);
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
addEventListener("popstate", ({ state }) => {
  readAddress();
  update();
  page.main.scrollTop = state?.leftAt ?? (chosen.event ? page.detail.offsetTop - page.finder.offsetTop : 0);
});

readAddress();
update();
fleet.watch();
