// The details of one name or spec: the verdict, the bits or the formula, and the reasons.

import { get } from "./api.js";
import { badge, chips, copyable, element, facts, warningsView } from "./dom.js";
import { folded, groupBy } from "./names.js";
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

/** `actions` has open(name), type(text), visit(machine), add(option, name) and toggle(option, name). */
export async function specDetail(machine, spec, actions, signal) {
  const name = innerName(spec).length <= LONGEST_NAME ? innerName(spec) : "";
  const [encoded] = await machine.ask("encode", { spec }, signal);
  const explanation = await machine.ask("explain", { name: withoutParameters(spec) }, signal);
  const similar = name ? await machine.ask("events", { q: name, deprecated: "1" }, signal) : [];
  const { found, outcomes, metrics } = explanation;
  const rows = similar.filter((row) => innerName(row.EventName) === name);
  const title = element("h2.title", {}, spec);
  const reasons = name && reasonsView(explanation);
  const formulas = metricsView(metrics, actions);
  if (encoded.events) {
    const view = [title, eventView(machine, encoded, explanation, rows, actions), formulas, reasons];
    return { view, cpuLists: encoded.events.map(({ cpus }) => cpus) };
  }
  if (found && !outcomes.length && !metrics.length && rows.length) {
    return { view: [title, templateView(machine, encoded, explanation, rows, actions), reasons], cpuLists: [] };
  }
  const others = !found && name ? await get("machines", { has: name }, signal) : [];
  const owners = chips(others.map(({ name }) => name).filter((other) => other !== machine.name), actions.visit);
  const view = [
    title,
    metrics.length ? formulas : refusalView(encoded, explanation, actions),
    owners && [element("h3", {}, `Other served machines that have ${name}`), element("p.owners", {}, owners)],
    (explanation.candidates.length > 0 || explanation.elsewhere.length > 0 || spec.toLowerCase() === name) && reasons,
  ];
  return { view, cpuLists: [] };
}

function eventView(machine, { spec, events }, { reason, support, support_reason, outcomes }, rows, actions) {
  const pmus = new Set(events.map(({ pmu }) => pmu));
  const own = rows.filter((row) => pmus.has(row.Unit));
  const hidden = outcomes.length - MOST_OUTCOMES;
  return [
    element("p.verdict", {}, badge(support), " ", support_reason),
    reason !== support_reason && element("p.note", {}, reason),
    descriptionsView(own.length ? own : rows),
    usageView("e", spec, actions),
    groupsView(events),
    outcomes.slice(0, MOST_OUTCOMES).map((outcome) => outcomeView(machine, outcome, spec, support_reason)),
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

function refusalView({ spec, error, column, suggestions }, { found, reason, near, candidates, elsewhere }, actions) {
  const [before, word, after] = splitAt(spec, column);
  const mended = suggestions.map((suggestion) => before + suggestion + after);
  const offers = chips(mended.length || innerName(spec) !== spec.toLowerCase() ? mended : near, actions.open);
  const hasStory = !found && (candidates.length > 0 || elsewhere.length > 0) && !error.includes(reason);
  return [
    element("p.verdict", {}, badge("no"), " ", error),
    word !== spec && element("p.column", {}, element("code", {}, before, element("mark", {}, word || " "), after)),
    hasStory && element("p.note", {}, reason),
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
  const usable = metrics.find(({ available }) => available);
  return [usable && usageView("M", usable.name, actions), metrics.map((metric) => metricView(metric, actions))];
}

function metricView(metric, actions) {
  const [word, reason] = metric.available ? [metric.support, metric.support_reason] : ["unavailable", metric.reason];
  return element(
    "article.metric",
    {},
    element("h3", {}, `Metric on ${metric.pmu}`),
    element("p.verdict", {}, badge(word), " ", reason),
    metric.description && element("p.description", {}, metric.description),
    facts([
      ["formula", metric.expr],
      ["scale", metric.scale !== 1 && metric.scale],
      ["unit", metric.unit],
      ["threshold", metric.threshold],
      ["constraint", metric.constraint],
      ["events", chips(metric.events, actions.open)],
      ["missing", chips(metric.missing, actions.open)],
      ["add a group", metric.available && chips(metric.groups, (group) => actions.add("M", group))],
    ]),
    warningsView([!reason.includes(metric.error) && metric.error]),
  );
}
