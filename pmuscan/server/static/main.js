// Holds what is chosen, keeps it in the URL's fragment, and asks the service for what to show.

import { get, latestOnly, useToken } from "./api.js";
import { highlightCpus } from "./cpumap.js";
import { eventView, pmuView, welcomeView, withoutParameters } from "./detail.js";
import { counted, element, fill } from "./dom.js";
import { hardwareView } from "./hardware.js";
import { Results, entriesOf } from "./results.js";

const POLL_MILLISECONDS = 3000;
const TYPING_MILLISECONDS = 60;
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));
const chosen = { machine: "", q: "", pmu: "", deprecated: "", event: "" };
const [machineTask, searchTask, detailTask] = [latestOnly(), latestOnly(), latestOnly()];
const results = new Results(page.results, page.search, (event) => choose({ event }, showDetail));
let machine = null;
let typing = null;
let searching = null;

function choose(changes, ...updates) {
  Object.assign(chosen, changes);
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(chosen).filter(([, value]) => value))}`);
  for (const update of updates) update();
}

function choosePmu(name) {
  choose({ pmu: name === chosen.pmu ? "" : name, event: "" }, search, showDetail);
}

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in chosen) chosen[key] = given.get(key) ?? "";
  page.search.value = chosen.q;
  page.deprecated.checked = Boolean(chosen.deprecated);
  machine = null;
  return refresh();
}

function tell(problem) {
  page.problem.hidden = !problem;
  if (page.problem.textContent !== problem) page.problem.textContent = problem;
}

function fail(error) {
  const needsToken = error.code === "unauthorized";
  if (needsToken && page.login.hidden) {
    page.login.hidden = false;
    page.token.focus();
  }
  tell(needsToken && !error.message.includes("wrong") ? "" : error.message);
}

/** Loads the chosen machine if it is another, or has changed. */
function refresh() {
  return machineTask(async (signal) => {
    const summaries = await get("machines", {}, signal);
    page.login.hidden = true;
    chosen.machine ||= summaries[0]?.name ?? "";
    listMachines(summaries);
    const summary = summaries.find(({ name }) => name === chosen.machine);
    if (!summary?.revision) {
      showMachine(null);
      return tell(summary?.error ?? (chosen.machine ? `No machine is named ${chosen.machine}.` : "No machines."));
    }
    tell(summary.error ? `This is the last good state, of ${summary.scanned}: ${summary.error}` : "");
    if (summary.name === machine?.name && summary.revision === machine.revision) return;
    const path = `machines/${encodeURIComponent(summary.name)}`;
    const [{ pmus }, cpus] = await Promise.all([get(`${path}/pmus`, {}, signal), get(`${path}/cpus`, {}, signal)]);
    const cores = pmus.filter((pmu) => pmu.kind === "core");
    showMachine({ ...summary, path, pmus, cpus, cores, spes: pmus.filter((pmu) => pmu.name.startsWith("arm_spe_")) });
  }, fail);
}

function listMachines(summaries) {
  const labels = summaries.map(({ name, status }) => (status === "ok" ? name : `${name} (${status})`));
  if (labels.join() !== [...page.machine.options].map((option) => option.text).join()) {
    fill(page.machine, summaries.map(({ name }, at) => element("option", { value: name }, labels[at])));
  }
  if (page.machine.value !== chosen.machine) page.machine.value = chosen.machine;
}

function showMachine(next) {
  machine = next;
  const facts = machine && [machine.arch, machine.cpuid, counted(machine.pmus.length, "PMU")];
  fill(page.facts, facts?.filter(Boolean).join(" · "));
  fill(page.hardware, machine && hardwareView(machine, choosePmu));
  document.title = machine ? `${machine.name} · pmuscan` : "pmuscan";
  search().then(showDetail);
}

function search() {
  clearTimeout(typing);
  typing = null;
  const { q, pmu, deprecated } = chosen;
  fill(page.filter, `${pmu} ×`).hidden = !pmu;
  page.filter.setAttribute("aria-label", `Stop showing only ${pmu}`);
  for (const button of page.hardware.querySelectorAll("[data-choice]")) {
    button.setAttribute("aria-pressed", button.dataset.choice === pmu);
  }
  const show = (entries, count) => {
    results.show(entries, q, machine?.cores.map((core) => core.name) ?? [], chosen.event);
    page.count.textContent = count;
  };
  const find = async (signal) => {
    if (!machine) return show([], "");
    const entries = entriesOf(await get(`${machine.path}/events`, { q, pmu, deprecated }, signal), q);
    const typed = { name: q.trim(), units: [], rows: [], hint: "Encode this as a spec, or explain why it is absent" };
    const isOffered = /^\S+$/.test(typed.name) && !entries.some(({ name }) => name === typed.name.toLowerCase());
    show(isOffered ? [...entries, typed] : entries, counted(entries.length, "event"));
  };
  return (searching = searchTask(find, (error) => show([], error.message)));
}

function showDetail() {
  const show = (view, cpuLists = []) => {
    fill(page.detail, view).scrollTop = 0;
    highlightCpus(cpuLists);
  };
  const load = async (signal) => {
    const { event, pmu } = chosen;
    if (machine && event) {
      const explanation = await get(`${machine.path}/explain`, { name: withoutParameters(event) }, signal);
      const rows = results.entries.find(({ name }) => name === event)?.rows ?? [];
      const cpusOf = (name) => machine.pmus.find((pmu) => pmu.name === name)?.cpus ?? null;
      const lists = explanation.outcomes.flatMap(({ event, pmus }) => [event.cpus, ...pmus.slice(1).map(cpusOf)]);
      show(eventView(machine, event, explanation, rows, openEvent), lists);
    } else if (machine && pmu) {
      const { pmus } = await get(`${machine.path}/pmus`, { pmu }, signal);
      show(pmuView(machine, pmu, pmus), pmus.map(({ cpus }) => cpus));
    } else {
      show(machine && welcomeView());
    }
  };
  return detailTask(load, (error) => show(element("p.warning", {}, error.message)));
}

function openEvent(event) {
  page.detail.focus();
  choose({ event }, showDetail);
}

page.search.addEventListener("input", () => {
  clearTimeout(typing);
  choose({ q: page.search.value });
  typing = setTimeout(search, TYPING_MILLISECONDS);
});

page.search.addEventListener("keydown", async (event) => {
  if (!(event.key in STEPS) && event.key !== "Enter") return;
  event.preventDefault();
  await (typing ? search() : searching); // the key is for the list of what was just typed
  if (event.key !== "Enter") return results.move(STEPS[event.key]);
  results.move(0);
  if (results.entries.length) page.detail.focus();
});

document.addEventListener("keydown", (event) => {
  const isWriting = event.target === page.search || event.target === page.token;
  if (isWriting || event.ctrlKey || event.metaKey || (event.key !== "/" && event.key !== "Escape")) return;
  event.preventDefault();
  page.search.focus();
  if (event.key === "/") page.search.select();
});

page.machine.addEventListener("change", () => choose({ machine: page.machine.value, pmu: "" }, refresh));
page.deprecated.addEventListener("change", () => choose({ deprecated: page.deprecated.checked ? "1" : "" }, search));
page.filter.addEventListener("click", () => {
  page.search.focus();
  choose({ pmu: "" }, search, showDetail);
});
page.login.addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(page.token.value);
  page.token.value = "";
  refresh().then(() => page.login.hidden && page.search.focus());
});
addEventListener("hashchange", readFragment);

await readFragment();
while (true) {
  await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
  if (!document.hidden && page.login.hidden) await refresh();
}
