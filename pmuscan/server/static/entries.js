// What the list offers for the search box's text: events, metrics, a PMU, or the text itself as a spec.

import { counted } from "./dom.js";
import { groupBy, namesPmu, stem } from "./names.js";
import { isSpec } from "./specs.js";

const GLOB = /[*?[]/;
const TRACEPOINTS = /^[\w*?\-]{1,99}:[\w*?\-]{0,99}$/;

/** The ranked hits of `search` come first, then whatever else `list` finds for the same words. */
export async function findEntries(machine, { q, pmu, deprecated }, signal) {
  const text = q.trim();
  const ask = (route, parameters) => machine.ask(route, parameters, signal);
  const isWords = text && !isSpec(text);
  const isPmu = namesPmu(machine, text);
  const hits = isWords && !GLOB.test(text) ? await ask("search", { q: text }) : [];
  const rows = !isSpec(text) || TRACEPOINTS.test(text) ? await ask("events", { q: text, pmu, deprecated }) : [];
  if (isPmu) rows.push(...(await ask("events", { pmu: text, deprecated })));
  const metrics = isWords && !pmu ? await ask("metrics", { q: text }) : [];
  const chosenPmus = pmu && hits.length > 0 && (await ask("pmus", { pmu }));
  const isWanted = (hit) => !chosenPmus || chosenPmus.pmus.some(({ name }) => hit.pmus.includes(name));
  const all = [...hits.filter(isWanted).map(hitEntry), ...eventEntries(rows), ...metricEntries(metrics)];
  const alike = groupBy(all, ({ kind, name }) => `${kind} ${name.toLowerCase()}`);
  const found = [...alike.values()].map((same) => Object.assign({}, ...same.toReversed()));
  const isExact = ({ name }) => name.toLowerCase() === text.toLowerCase();
  const entries = found.toSorted((a, b) => isExact(b) - isExact(a));
  if (isPmu) entries.unshift({ kind: "pmu", name: text, hint: "Show this PMU and its events" });
  else if (isSpec(text) && !found.some(isExact)) entries.unshift({ name: text, hint: "Encode this spec" });
  else if (/^\S+$/.test(text) && !GLOB.test(text) && !found.some(isExact)) {
    entries.push({ name: text, hint: "Encode this as a spec, or explain why it is absent" });
  }
  return { entries, count: isSpec(text) && !found.length ? "" : countOf(found) };
}

function countOf(entries) {
  const metrics = entries.filter(({ kind }) => kind === "metric").length;
  return counted(entries.length - metrics, "event") + (metrics ? `, ${counted(metrics, "metric")}` : "");
}

function hitEntry({ kind, name, pmus, description }) {
  return { kind, name, units: kind === "metric" ? [] : pmus, ...(description && { about: description }) };
}

/** One entry for each name, however many core types or instances list it. */
function eventEntries(rows) {
  const shared = ({ EventName: name, Unit: unit }) =>
    name.startsWith(`${unit}/`) && !name.endsWith("//") ? stem(unit) + name.slice(unit.length) : name;
  return [...groupBy(rows, shared)].map(([name, own]) => ({
    kind: "event",
    name: own.some((row) => row.Unit !== own[0].Unit) ? name : own[0].EventName,
    units: [...new Set(own.map((row) => row.Unit))],
    about: own[0].BriefDescription ?? own[0].PublicDescription ?? own[0].Encoding?.replace(/^.*?\/|\/$/g, ""),
    marks: [own[0].Deprecated && "deprecated", own.every((row) => row.Support === "unsupported") && "unsupported"],
  }));
}

function metricEntries(metrics) {
  return metrics.map(({ name, description }) => ({ kind: "metric", name, about: description }));
}
