// What the list offers for the search box's text: events, metrics, their groups, a PMU, or the text itself.

import { counted } from "./dom.js";
import { FETCH_HINT, hasValue, membersOf } from "./metrics.js";
import { groupBy, namesPmu, stem } from "./names.js";
import { askedText, innerName, isSpec, withoutParameters } from "./specs.js";

const GLOB = /[*?[]/;
const TRACEPOINTS = /^[\w*?\-]{1,99}:[\w*?\-]{0,99}$/;
const NAME = /^[\w.\-]*[a-z\d][_.\-][\w.\-]+$/i; // as no plain word is written

/** The name that was typed comes first, then the ranked hits of `search`, then whatever else has the same words. */
export async function findEntries(machine, { q, pmu, deprecated }, signal) {
  const text = askedText(q);
  const ask = (route, parameters) => machine.ask(route, parameters, signal);
  const isWords = text && !isSpec(text);
  const isPmu = namesPmu(machine, text);
  const isExact = ({ name }) => [name.toLowerCase(), innerName(withoutParameters(name))].includes(text.toLowerCase());
  const hits = isWords && !GLOB.test(text) ? await ask("search", { q: text }) : [];
  const rows = !isSpec(text) || TRACEPOINTS.test(text) ? await ask("events", { q: text, pmu, deprecated }) : [];
  if (isPmu) rows.push(...(await ask("events", { pmu: text, deprecated })));
  const metrics = isWords ? await ask("metrics", { q: text, all: "1" }) : [];
  const only = pmu && hits.length > 0 && (await ask("pmus", { pmu })).pmus.map(({ name }) => name);
  const all = [
    ...hits.flatMap((hit) => hitEntry(hit, only)),
    ...eventEntries(rows),
    ...[...metricEntries(metrics), ...groupEntries(metrics, text)].filter((it) => isExact(it) || (it.isHad && !pmu)),
  ];
  const alike = groupBy(all, ({ kind, name }) => `${kind} ${name.toLowerCase()}`);
  const found = [...alike.values()].map((same) => Object.assign({}, ...same.toReversed()));
  const entries = found.toSorted((a, b) => isExact(b) - isExact(a));
  if (isPmu) entries.unshift({ kind: "pmu", name: text, hint: "Show this PMU and its events" });
  else if (isSpec(text) && !found.some(isExact)) entries.unshift({ name: text, hint: "Encode this spec" });
  else if (/^\S+$/.test(text) && !GLOB.test(text) && !found.some(isExact)) {
    const entry = await unlistedEntry(machine, text, signal);
    entries[entry.kind === "absent" && !NAME.test(text) ? "push" : "unshift"](entry);
  }
  return { entries, count: isSpec(text) && !found.length ? "" : countOf(found) };
}

/** The list leaves out some names that can be counted, such as an alias or a deprecated event. */
async function unlistedEntry(machine, name, signal) {
  const { lacking_events } = await machine.ask("selection", { event: name }, signal);
  if (!Object.hasOwn(lacking_events, name)) return { name, hint: "Not in this list, but the machine has it" };
  const next = machine.vendor_metrics ? "Open it to see who has it." : FETCH_HINT;
  return { kind: "absent", name, hint: `No event has this name here. ${next}` };
}

function countOf(entries) {
  const kinds = [...groupBy(entries, ({ kind }) => kind)].toSorted(([a], [b]) => a.localeCompare(b));
  return kinds.map(([kind, own]) => counted(own.length, kind)).join(", ") || "No match";
}

/** `only` names the PMUs that the list is narrowed to. */
function hitEntry({ kind, name, pmus, description }, only) {
  const units = only ? pmus.filter((pmu) => only.includes(pmu)) : pmus;
  if (only && !units.length) return [];
  return { kind, name, units: kind === "metric" ? [] : units, ...(description && { about: description }) };
}

/** One entry for each name, however many core types or instances list it. */
function eventEntries(rows) {
  const shared = ({ EventName: name, Unit: unit }) =>
    name.startsWith(`${unit}/`) && !name.endsWith("//") ? stem(unit) + name.slice(unit.length) : name;
  return [...groupBy(rows, shared)].map(([name, own]) => ({
    kind: "event",
    name: own.some((row) => row.Unit !== own[0].Unit) ? name : own[0].EventName,
    units: [...new Set(own.map((row) => row.Unit))],
    about: own[0].BriefDescription ?? own[0].PublicDescription ?? sharedTerms(own),
    marks: [own[0].Deprecated && "deprecated", own.every((row) => row.Support === "unsupported") && "unsupported"],
  }));
}

/** Nothing where the PMUs encode the name differently, as the core types of a hybrid do. */
function sharedTerms(rows) {
  const terms = new Set(rows.map((row) => row.Encoding?.replace(/^.*?\/|\/$/g, "")));
  return terms.size === 1 ? [...terms][0] : undefined;
}

function metricEntries(metrics) {
  return [...groupBy(metrics, ({ name }) => name)].map(([name, own]) => {
    const isHad = own.some(({ available }) => available);
    const marks = [!own.some(hasValue) && (isHad ? "no value" : "unavailable")];
    return { kind: "metric", name, about: own[0].description, isHad, marks };
  });
}

function groupEntries(metrics, text) {
  const names = new Set(metrics.flatMap(({ groups }) => groups));
  return [...names].filter((name) => name.toLowerCase().includes(text.toLowerCase())).map((name) => {
    const members = new Set(membersOf(name, metrics).filter(hasValue).map((metric) => metric.name));
    const isHad = members.size > 0;
    return { kind: "group", name, about: [...members].join(", "), isHad, marks: [!isHad && "unavailable"] };
  });
}
