// What a spec becomes: its groups, and its bits on each PMU.

import { WORDS, bitLayout } from "./bits.js";
import { badge, copyable, element, facts, warningsView } from "./dom.js";
import { folded, groupBy, stem } from "./names.js";
import { pmuHeading } from "./pmus.js";
import { shellWord } from "./specs.js";

// The parts of config for PERF_TYPE_HARDWARE and PERF_TYPE_HW_CACHE, as perf_event_open(2) gives them.
const GENERIC_PARTS = {
  0: [["event id", 0, 31], ["PMU type", 32, 63]],
  3: [["cache", 0, 7], ["operation", 8, 15], ["result", 16, 23], ["PMU type", 32, 63]],
};

/** Copies of a group on the instances of one unit are drawn once. */
export function groupsView(events) {
  const groups = [...groupBy(events.filter(({ group }) => group !== null), ({ group }) => group).values()];
  const member = ({ name, implied }, at) => {
    const role = implied ? "added as the leader" : at === 0 && "leader";
    return element("li", {}, element("code", {}, name), role && element("span.note", {}, ` ${role}`));
  };
  return [...groupBy(groups, likeness).values()].map((alike) => {
    const pmus = alike.map((members) => members.find(({ pmu }) => pmu)?.pmu).filter(Boolean);
    const heading = element("h3", {}, pmus.length ? `Group on ${folded(pmus)}` : "Group");
    return element("article.group", {}, heading, element("ol", {}, alike[0].map(member)));
  });
}

/** The same text for two lists of events that differ only in the instance that counts them. */
export function likeness(events) {
  const shape = ({ name, pmu, counter }) => [pmu ? [stem(pmu), name.replace(pmu, "")] : name, counter];
  return JSON.stringify(events.map(shape));
}

/** `told` is the reason that already stands above, for the spec as a whole. */
export function outcomeView(machine, { pmus, prefixes, event, fields, facts: stated }, name, told) {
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
    event.support_reason !== told && element("p.verdict", {}, badge(event.support), " ", event.support_reason),
    hasFormats && isBare(name) && copyable("by terms", shellWord(termsSpec(prefixes, fields))),
    bitLayout(hasFormats ? fields : genericFields(event), hasFormats ? pmu.formats : {}, event),
    facts([
      ["name", event.name !== name && event.name],
      ["flags", flags.join(" ")],
      ["precise_ip", event.precise_ip || null],
      ["period", event.sample_period || null],
      ["frequency", event.sample_freq || null],
      ["table", stated.sentences.join("; ")],
      ["table's period", event.default_period],
      ["scale", (event.scale !== 1 || event.unit) && `${event.scale} ${event.unit}`],
    ]),
    warningsView(event.warnings.filter((text) => text !== event.support_reason)),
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
export function parametersView(machine, candidates) {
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

function termsSpec(prefixes, fields) {
  const place = ({ format }) => 64 * WORDS.indexOf(format.split(":")[0]) + parseInt(format.split(":")[1]);
  const terms = fields.toSorted((a, b) => place(a) - place(b)).map(({ term, value }) => `${term}=${value}`);
  return prefixes.map((prefix) => `${prefix}/${terms.join(",") || "config=0"}/`).join(",");
}
