// Why a name matches a machine or does not: each definition that was tried, and its verdict.

import { badge, counted, element, facts } from "./dom.js";
import { folded, groupBy } from "./names.js";

export function reasonsView({ found, candidates, cpus, elsewhere }) {
  const lines = (texts) => texts.map((text) => element("div", {}, text));
  return [
    element("h3", {}, found ? "Why it matches" : "What was tried"),
    candidatesView(candidates),
    facts(cpus.map(({ cpuid, tables }) => [cpuid ?? "CPU id unknown", lines(tables)])),
    elsewhere.length > 0 && element("h3", {}, "CPUs that have it"),
    facts(elsewhere.map(({ table, cpuids }) => [table, cpuids])),
  ];
}

function candidatesView(candidates) {
  const rank = (candidate) => (!candidate.matched ? 2 : candidate.overridden_by ? 1 : 0);
  const winnersFirst = candidates.toSorted((a, b) => rank(a) - rank(b));
  const definitions = groupBy(winnersFirst, (c) => JSON.stringify([c.source, c.definition, c.unit, c.compat]));
  return [...definitions.values()].map((verdicts) => {
    const [{ source, definition, unit, compat, kind }] = verdicts;
    const terms = kind === "event" && definition;
    const about = facts([["from", source], ["terms", terms], ["Unit", unit], ["Compat", compat]]);
    const expression = [element("summary", {}, "The table's own expression"), element("code", {}, definition)];
    const more = kind === "metric" && element("details", {}, expression);
    return element("div.candidate", {}, about, more, verdicts.map(judged));
  });
}

function judged({ matched, unit_matched, pmus, identifier, compat, reason, tokens, overridden_by }) {
  const who = unit_matched ? folded(pmus) : counted(pmus.length, "PMU");
  const notes = tokens.map((token) => `Compat ${token.token} as ${token.dialect}: ${token.reason}`);
  return element(
    unit_matched ? "div.judged" : "div.judged.note",
    {},
    badge(matched ? "yes" : "no"),
    element(
      "div",
      {},
      `${who}${compat && identifier ? ` (identifier ${identifier})` : ""}: ${reason}`,
      [...notes, overridden_by && `overridden by ${overridden_by}`].map((text) => text && element("p.note", {}, text)),
    ),
  );
}
