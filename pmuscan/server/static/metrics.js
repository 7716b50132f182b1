// A metric with its formula and threshold as they apply here, and a group with its members.

import { badge, chips, element, facts, warningsView } from "./dom.js";
import { groupBy } from "./names.js";

export const FETCH_HINT = "If it is a vendor's metric, pmuscan catalog fetch adds those.";

export function hasValue({ available, reason }) {
  return available && !reason;
}

export function metricView(metric, actions) {
  const { available, formula, scale, unit, reason, error } = metric;
  return element(
    "article.metric",
    {},
    element("h3", {}, `Metric on ${metric.pmu}`),
    element("p.verdict", {}, verdictOf(metric)),
    metric.description && element("p.description", {}, metric.description),
    facts([
      ["formula", formula !== "NaN" && linked(formula, metric.uses, actions)],
      ["unit", [unit, scale !== 1 && `(the formula × ${scale})`].filter(Boolean).join(" ")],
      ["threshold", metric.over_if && linked(metric.over_if, metric.uses, actions)],
      ["constraint", metric.constraint],
      ["events", chips(metric.events, actions.open)],
      ["missing", chips(metric.missing, actions.open)],
      ["groups", available && chips(metric.groups, actions.open)],
    ]),
    warningsView([!reason.includes(error) && error]),
  );
}

function verdictOf({ available, reason, events, support, support_reason }) {
  if (!available) return [badge("unavailable"), " ", reason];
  if (reason) return [badge("no value"), " It cannot be computed: ", reason];
  if (!events.length) return [badge("nothing to count"), " On this machine its formula needs no events."];
  return [badge(support), " ", support_reason];
}

function linked(text, names, actions) {
  const link = (name) => element("button.link", { click: () => actions.open(name) }, name);
  return text.split(/([\s()]+|,\s|(?<![\w.])-)/).map((word) => (names.includes(word) ? link(word) : word));
}

/** The metrics of the group with this name, whatever its letter case. */
export function membersOf(group, metrics) {
  return metrics.filter(({ groups }) => groups.some((own) => own.toLowerCase() === group.toLowerCase()));
}

export function groupView(members, actions) {
  const byName = [...groupBy(members, ({ name }) => name)];
  const names = (wanted) => byName.filter(([, own]) => own.some(hasValue) === wanted).map(([name]) => name);
  return element(
    "article.members",
    {},
    element("h3", {}, "Metric group"),
    facts([["metrics", chips(names(true), actions.open)], ["with no value here", chips(names(false), actions.open)]]),
  );
}
