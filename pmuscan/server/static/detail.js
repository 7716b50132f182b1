// The right-hand panel: one event with its bits, specs and explanation, or one family of PMUs.

import { WORDS, bitLayout } from "./bits.js";
import { colour, copyable, counted, element, facts } from "./dom.js";
import { folded, groupBy } from "./names.js";

// The parts of config for PERF_TYPE_HARDWARE and PERF_TYPE_HW_CACHE, as perf_event_open(2) gives them.
const GENERIC_PARTS = {
  0: [["event id", 0, 31], ["PMU type", 32, 63]],
  3: [["cache", 0, 7], ["operation", 8, 15], ["result", 16, 23], ["PMU type", 32, 63]],
};

/** A listed name such as pmu/name,chip=?/ is no spec until its parameters are filled in. */
export function withoutParameters(name) {
  return name.replace(/,[\w\-]+=\?/g, "");
}

export function welcomeView() {
  return element(
    "div.welcome",
    {},
    element("h2", {}, "Choose an event"),
    element("p", {}, "You get its bits on each PMU, a spec for perf, and the reason that it matches this machine."),
    element("p", {}, "Type a whole spec, such as cycles:u, to see it encoded, or an absent name to learn why."),
  );
}

export function eventView(machine, name, explanation, rows, chooseEvent) {
  const { found, reason, outcomes, metrics, elsewhere, near } = explanation;
  const link = (other) => element("button.chip", { click: () => chooseEvent(other) }, other);
  const texts = [...groupBy(rows, (row) => row.PublicDescription ?? row.BriefDescription)];
  const owners = (own) => texts.length > 1 && element("b", {}, `${folded(own.map((row) => row.Unit))}: `);
  const isEvent = found && (outcomes.length > 0 || !metrics.length);
  return [
    element("h2.title", {}, name),
    element("p.verdict", {}, verdict(found), " ", reason),
    texts.map(([text, own]) => text && element("p.description", {}, owners(own), text)),
    isEvent && copyable("perf -e", name),
    isEvent && !outcomes.length && parametersView(machine, explanation.candidates),
    outcomes.map((outcome) => outcomeView(machine, outcome, name)),
    metrics.map((metric) => metricView(metric, link)),
    near.length > 0 && [element("h3", {}, "Near names"), element("p.chips", {}, near.map(link))],
    element("h3", {}, found ? "Why it matches" : "What was tried"),
    candidatesView(explanation.candidates),
    facts(explanation.cpus.map((cpu) => [cpu.cpuid ?? "CPU id unknown", cpu.tables.map((t) => element("div", {}, t))])),
    elsewhere.length > 0 && element("h3", {}, "CPUs that have it"),
    facts(elsewhere.map(({ table, cpuids }) => [table, cpuids])),
  ];
}

export function pmuView(machine, name, pmus) {
  const variants = groupBy(pmus, (pmu) => JSON.stringify([pmu.formats, pmu.caps, pmu.identifier]));
  const variant = (siblings) => {
    const [first] = siblings;
    const fields = Object.entries(first.formats).map(([term, format]) => ({ term, format }));
    const counters = first.branch_counters;
    return element(
      "article",
      {},
      pmuHeading(machine, siblings.map((pmu) => pmu.name), first.kind),
      facts([
        ["type", siblings.length > 1 ? `${first.type} on ${first.name}` : first.type],
        ["CPUs", [...new Set(siblings.map((pmu) => pmu.cpus))].filter(Boolean).join("; ")],
        ["CPU id", first.cpuid],
        ["alias", siblings.length === 1 && first.alias],
        ["identifier", first.identifier],
        ["branch counters", counters && `${counters.nr} of ${counters.width} bits`],
        ...Object.entries(first.caps),
      ]),
      bitLayout(fields, {}, null),
    );
  };
  const total = element("p.verdict", {}, counted(pmus.length, "PMU"));
  return [element("h2.title", {}, name), total, [...variants.values()].map(variant)];
}

function verdict(yes) {
  return element(yes ? "b.yes" : "b.no", {}, yes ? "yes" : "no");
}

function pmuHeading(machine, names, note) {
  const swatch = element("i.swatch", colour(machine.cores.findIndex((pmu) => pmu.name === names[0])));
  return element("h3", {}, swatch, folded(names) || "Any PMU", element("span.note", {}, note));
}

function outcomeView(machine, { pmus, event, fields }, name) {
  const pmu = machine.pmus.find((pmu) => pmu.name === event.pmu);
  // A generic event has a type of its own, and the PMU's formats say nothing about its config.
  const hasFormats = pmu?.type === event.type && !event.bp_type;
  const flags = Object.keys(event).filter((key) => event[key] === true);
  const place = [`type ${event.type}`, event.cpus !== null && `CPUs ${event.cpus || "all offline"}`];
  const where = (pmus.length > 1 ? `${pmus[0]}: ` : "") + place.filter(Boolean).join(" · ");
  return element(
    "article.outcome",
    {},
    pmuHeading(machine, pmus, where),
    hasFormats && isBare(name) && copyable("by terms", termsSpec(event, fields)),
    bitLayout(hasFormats ? fields : genericFields(event), hasFormats ? pmu.formats : {}, event),
    facts([
      ["name", event.name !== name && event.name],
      ["flags", flags.join(" ")],
      ["precise_ip", event.precise_ip || null],
      ["period", event.sample_period || null],
      ["frequency", event.sample_freq || null],
      ["table's period", event.default_period],
      ["scale", (event.scale !== 1 || event.unit) && `${event.scale} ${event.unit}`],
    ]),
    event.warnings.map((warning) => element("p.warning", {}, warning)),
    element("details", {}, element("summary", {}, "perf_event_attr"), copyable("hex", event.attr)),
  );
}

function genericFields({ type, config }) {
  const fields = (GENERIC_PARTS[type] ?? []).map(([term, low, high]) => {
    const value = BigInt.asUintN(high - low + 1, BigInt(config) >> BigInt(low));
    return { term, format: `config:${low}-${high}`, value: `0x${value.toString(16)}` };
  });
  return fields.filter(({ term, value }) => term !== "PMU type" || value !== "0x0");
}

/** Where the terms of an event that still lacks its parameters will go. */
function parametersView(machine, candidates) {
  const winner = candidates.find(({ matched, overridden_by }) => matched && !overridden_by);
  const formats = machine.pmus.find(({ name }) => name === winner?.pmus[0])?.formats;
  if (!formats) return null;
  const terms = winner.definition.split(",").map((term) => term.split("=")[0]);
  const fields = terms.filter((term) => Object.hasOwn(formats, term)).map((term) => ({ term, format: formats[term] }));
  return element("article", {}, pmuHeading(machine, winner.pmus, winner.definition), bitLayout(fields, formats, null));
}

/** Terms give only the config words, so they would lose a spec's modifiers and settings. */
function isBare(name) {
  return /^[\w.\-]+(\/[\w.\-]+\/)?$/.test(name);
}

function termsSpec(event, fields) {
  const place = ({ format }) => 64 * WORDS.indexOf(format.split(":")[0]) + parseInt(format.split(":")[1]);
  const terms = fields.toSorted((a, b) => place(a) - place(b)).map(({ term, value }) => `${term}=${value}`);
  return `${event.pmu}/${terms.join(",") || "config=0"}/`;
}

function metricView(metric, link) {
  const links = (names) => names.length > 0 && element("span.chips", {}, names.map(link));
  return element(
    "article",
    {},
    element("h3", {}, `Metric on ${metric.pmu}`),
    metric.description && element("p.description", {}, metric.description),
    metric.available && copyable("perf -M", metric.name),
    facts([["expression", metric.expr], ["needs", links(metric.events)], ["missing", links(metric.missing)]]),
    metric.error && element("p.warning", {}, metric.error),
  );
}

function candidatesView(candidates) {
  const rank = (candidate) => (!candidate.matched ? 2 : candidate.overridden_by ? 1 : 0);
  const winnersFirst = candidates.toSorted((a, b) => rank(a) - rank(b));
  const definitions = groupBy(winnersFirst, (c) => JSON.stringify([c.source, c.definition, c.unit, c.compat]));
  return [...definitions.values()].map((verdicts) => {
    const [{ source, definition, unit, compat, kind }] = verdicts;
    const what = kind === "metric" ? "expression" : "terms";
    const about = facts([["from", source], [what, definition], ["Unit", unit], ["Compat", compat]]);
    return element("div.candidate", {}, about, verdicts.map(judged));
  });
}

function judged({ matched, unit_matched, pmus, identifier, compat, reason, tokens, overridden_by }) {
  const who = unit_matched ? folded(pmus) : counted(pmus.length, "PMU");
  const notes = tokens.map((token) => `Compat ${token.token} as ${token.dialect}: ${token.reason}`);
  return element(
    unit_matched ? "div.judged" : "div.judged.note",
    {},
    verdict(matched),
    element(
      "div",
      {},
      `${who}${compat && identifier ? ` (identifier ${identifier})` : ""}: ${reason}`,
      [...notes, overridden_by && `overridden by ${overridden_by}`].map((text) => text && element("p.note", {}, text)),
    ),
  );
}
