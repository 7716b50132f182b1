// The details of one name or spec: the verdict, the bits or the formula, and the reasons.

import { get } from "./api.js";
import { badge, chips, copyable, element, warningsView } from "./dom.js";
import { FETCH_HINT, groupView, hasValue, membersOf, metricView } from "./metrics.js";
import { folded, groupBy, stem } from "./names.js";
import { groupsView, outcomeView, parametersView } from "./outcomes.js";
import { pmuView } from "./pmus.js";
import { reasonsView } from "./reasons.js";
import { innerName, shellWord, splitAt, withoutParameters } from "./specs.js";

const MOST_OUTCOMES = 100;
const LONGEST_NAME = 256; // that the service searches for

export function welcomeDetail() {
  const view = element(
    "div.welcome",
    {},
    element("h2", {}, "Choose an event or a metric"),
    element("p", {}, "You get its bits or its formula, and the reason that it matches this machine."),
    element("p", {}, "Type a whole spec, such as cycles:u, to see it encoded, or an absent name to learn why."),
    element("p", {}, "Add several to the selection to see them on the counters, and copy the command."),
  );
  return { view, cpuLists: [] };
}

export async function pmuDetail(machine, pmu, signal) {
  const { pmus } = await machine.ask("pmus", { pmu }, signal);
  return { view: pmuView(machine, pmu, pmus), cpuLists: pmus.map(({ cpus }) => cpus) };
}

/** A bare name stands for all the PMUs that have it. While the list is narrowed to some of them, it means those. */
export async function onChosenPmu(machine, name, pmu, signal) {
  if (!pmu || innerName(name) !== name.toLowerCase() || name.includes(":")) return name;
  const [everywhere, there] = await machine.ask("encode", { spec: [name, `${pmu}/${name}/`] }, signal);
  return there.events?.length < everywhere.events?.length ? there.spec : name;
}

/** `actions` has open(name), type(text), visit(machine) and toggle(option, name). */
export async function specDetail(machine, asked, pmu, actions, signal) {
  const spec = await onChosenPmu(machine, asked, pmu, signal);
  const name = innerName(spec).length <= LONGEST_NAME ? innerName(spec) : "";
  const [encoded] = await machine.ask("encode", { spec }, signal);
  const explanation = await machine.ask("explain", { name: withoutParameters(spec) }, signal);
  const similar = name ? await machine.ask("events", { q: name, deprecated: "1" }, signal) : [];
  const { found, outcomes, metrics, candidates, elsewhere } = explanation;
  const rows = similar.filter((row) => innerName(row.EventName) === name);
  const title = element("h2.title", {}, spec);
  const reasons = name && reasonsView(explanation);
  const formulas = metricsView(metrics, actions);
  const hasEvents = encoded.events || metrics.some(({ events }) => events.length > 0);
  const recording = hasEvents && (await recordingView(machine, spec, signal));
  if (encoded.events) {
    const drawn = await withPrefixes(machine, outcomes.slice(0, MOST_OUTCOMES), signal);
    const view = [title, eventView(machine, encoded, explanation, drawn, rows, actions), formulas, recording, reasons];
    return { view, cpuLists: encoded.events.map(({ cpus }) => cpus) };
  }
  if (found && !outcomes.length && !metrics.length && rows.length) {
    return { view: [title, templateView(machine, encoded, explanation, rows, actions), reasons], cpuLists: [] };
  }
  const isAbsent = !found && name;
  const members = isAbsent ? membersOf(spec, await machine.ask("metrics", { q: name, all: "1" }, signal)) : [];
  if (members.length && !metrics.length) {
    const usage = members.some(hasValue) && usageView("M", spec, actions);
    return { view: [title, usage, groupView(members, actions)], cpuLists: [] };
  }
  const isName = spec.toLowerCase() === name;
  const others = isAbsent ? await get("machines", { has: name }, signal) : [];
  const owners = isAbsent && ownersView(machine, name, isName, others, explanation, actions);
  const view = [
    title,
    metrics.length ? [formulas, found && recording, owners] : refusalView(encoded, explanation, owners, actions),
    (candidates.length > 0 || elsewhere.length > 0 || isName) && reasons,
  ];
  return { view, cpuLists: [] };
}

async function recordingView(machine, spec, signal) {
  const heading = element("h3", {}, "To find where in the code it happens");
  const goal = spec.toLowerCase() === "branches" ? "branch-instructions" : spec; // the goal means branch stacks
  try {
    const { summary, perf_command, read_command, warnings } = await machine.ask("record", { goal }, signal);
    const [task, all] = ["-p PID", "-a"].map((option) => element("code", {}, option));
    const how = element("p.note", {}, `${summary} Put a command, `, task, " or ", all, " after the first line.");
    const lines = [copyable("record", perf_command), copyable("read", read_command)];
    return element("article.recording", {}, heading, how, lines, warningsView(warnings));
  } catch (error) {
    if (error.code !== "refused") throw error;
    return element("article.recording", {}, heading, element("p.note", {}, error.message));
  }
}

/** Gives each outcome the `prefixes` with which a spec reaches all of its PMUs and no other: their family, or each. */
async function withPrefixes(machine, outcomes, signal) {
  const result = [];
  for (const outcome of outcomes) {
    const { pmus } = outcome;
    const family = pmus.length > 1 && (await machine.ask("pmus", { pmu: stem(pmus[0]) }, signal)).pmus;
    const isFamily = family.length === pmus.length && family.every(({ name }) => pmus.includes(name));
    result.push({ ...outcome, prefixes: isFamily ? [stem(pmus[0])] : pmus });
  }
  return result;
}

/** Of a spec that is more than a name, only the name's owners are told: something else may be at fault. */
function ownersView(machine, name, isName, served, { candidates, elsewhere }, actions) {
  const owners = chips(served.map(({ name }) => name).filter((other) => other !== machine.name), actions.visit);
  if (owners) return [element("h3", {}, `Other served machines that have ${name}`), element("p.owners", {}, owners)];
  const isUnheardOf = !candidates.length && !elsewhere.length;
  const text = `No served machine has it${isUnheardOf ? ", and no CPU in the tables does" : ""}.`;
  return isName && element("p.owners", {}, text, isUnheardOf && !machine.vendor_metrics && ` ${FETCH_HINT}`);
}

function eventView(machine, { spec, events }, { reason, support, support_reason, outcomes }, drawn, rows, actions) {
  const pmus = new Set(events.map(({ pmu }) => pmu));
  const own = rows.filter((row) => pmus.has(row.Unit));
  const hidden = outcomes.length - drawn.length;
  return [
    element("p.verdict", {}, badge(support), " ", support_reason),
    reason !== support_reason && element("p.note", {}, reason),
    descriptionsView(own.length ? own : rows),
    usageView("e", spec, actions),
    groupsView(events),
    drawn.map((outcome) => outcomeView(machine, outcome, spec, support_reason)),
    hidden > 0 && element("p.note", {}, `${hidden} more are not drawn; pmuscan encode lists them all.`),
  ];
}

/** An event that the machine has, but that takes values from the user. */
function templateView(machine, { spec, error }, { candidates }, rows, actions) {
  return [
    element("p.verdict", {}, badge("needs values"), " ", error),
    descriptionsView(rows),
    element("p", {}, element("button.fill", { click: () => actions.type(spec) }, "Fill them in")),
    parametersView(machine, candidates),
  ];
}

function refusalView({ spec, error, column, suggestions }, explanation, owners, actions) {
  const { found, reason, near, candidates, elsewhere } = explanation;
  const [before, word, after] = splitAt(spec, column);
  const mended = suggestions.map((suggestion) => before + suggestion + after);
  const offers = chips(mended.length || innerName(spec) !== spec.toLowerCase() ? mended : near, actions.open);
  const hasStory = !found && (candidates.length > 0 || elsewhere.length > 0) && !error.includes(reason);
  return [
    element("p.verdict", {}, badge("no"), " ", error),
    word !== spec && element("p.column", {}, element("code", {}, before, element("mark", {}, word || " "), after)),
    hasStory && element("p.note", {}, reason),
    owners,
    offers && [element("h3", {}, "Did you mean"), element("p.offers", {}, offers)],
  ];
}

function descriptionsView(rows) {
  const texts = [...groupBy(rows, (row) => row.PublicDescription ?? row.BriefDescription)];
  const owners = (own) => texts.length > 1 && element("b", {}, `${folded([...new Set(own.map((row) => row.Unit))])}: `);
  return texts.map(([text, own]) => text && element("p.description", {}, owners(own), text));
}

function usageView(option, name, actions) {
  const attributes = { "data-option": option, "data-item": name, click: () => actions.toggle(option, name) };
  return element("div.usage", {}, copyable(`-${option}`, shellWord(name)), element("button.add", attributes));
}

function metricsView(metrics, actions) {
  const usable = metrics.find(hasValue);
  return [usable && usageView("M", usable.name, actions), metrics.map((metric) => metricView(metric, actions))];
}
