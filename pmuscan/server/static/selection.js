// The collected events and metrics: what this machine lacks of them, the commands that count the others, and their
// groups drawn on the counters.

import { colour, copyable, counted, element, page, warningsView } from "./dom.js";
import { groupBy, stem } from "./names.js";
import { likeness } from "./outcomes.js";
import { pmuHeading } from "./pmus.js";
import { shellWord } from "./specs.js";

const MOST_OPEN_WARNINGS = 2;

export function itemsView({ e, M }, actions) {
  const items = [...e.map((name) => ["e", name]), ...M.map((name) => ["M", name])];
  const item = ([option, name], position) => {
    const remove = () => (actions.remove({ [option]: [name] }), focusItem(position));
    return element(
      "li.item",
      { "data-option": option, "data-name": name },
      element("button", { click: () => actions.open(name) }, element("code", {}, name)),
      element("button.remove", { "aria-label": `Remove ${name}`, click: remove }, "×"),
    );
  };
  const clear = () => (actions.remove({ e, M }), focusItem(0));
  return [
    element("h2", {}, "Selection"),
    items.length ? element("ul", {}, items.map(item)) : element("p.note", {}, "Nothing is selected."),
    items.length > 0 && element("button.clear", { click: clear }, "Clear"),
  ];
}

/** After a removal: the item that took the place, else the last, else the selection itself. */
function focusItem(position) {
  const buttons = page.items.querySelectorAll(".remove");
  page.selection.hidden = false;
  (buttons[position] ?? buttons[buttons.length - 1] ?? page.selection).focus({ preventScroll: true });
}

/** In place, so that the focus stays where it is. `lacking` has the reason for each name, by option. */
export function markLacking(lacking) {
  for (const item of page.items.querySelectorAll(".item")) {
    const { option, name } = item.dataset;
    if (!Object.hasOwn(lacking[option], name)) continue;
    item.classList.add("lacking");
    item.title = lacking[option][name];
    item.firstChild.append(element("b.badge.no", {}, "left out"));
  }
}

export async function planView(machine, { e, M }, actions, signal) {
  const answer = await machine.ask("selection", { event: e, metric: M }, signal);
  const { plan, error } = answer;
  const lacking = { e: answer.lacking_events, M: answer.lacking_metrics };
  const had = (names, option) => names.filter((name) => !Object.hasOwn(lacking[option], name));
  const families = groupBy(plan?.groups ?? [], ({ pmu }) => stem(pmu ?? ""));
  const failure = error && element("p.warning.failure", {}, error);
  const view = [
    element("div.notes", {}, failure, notesView(machine, lacking, plan, actions)),
    (error || plan?.perf_command) && statLine(machine, { e: had(e, "e"), M: had(M, "M") }),
    plan?.perf_command && copyable("perf", plan.perf_command),
    element("div.drawing", {}, [...families.values()].map((groups) => familyView(machine, groups, plan.counters))),
  ];
  return { view, lacking };
}

/** It needs no plan, so it is there whatever the service answers. */
export function statLine(machine, { e, M }) {
  const words = [...e.flatMap((spec) => ["-e", spec]), ...(M.length ? ["-M", M.join(",")] : []), ...machine.options];
  const isFetched = M.some((name) => !/^std/i.test(name)) && !machine.options.includes("--catalog");
  return [
    copyable("pmuscan", `pmuscan stat -a ${words.map(shellWord).join(" ")}`),
    isFetched && element("p.note", {}, "For the vendor's metrics, run pmuscan catalog fetch once where you count."),
  ];
}

function notesView(machine, lacking, plan, actions) {
  const reasons = [...Object.entries(lacking.e), ...Object.entries(lacking.M)];
  const remove = () => (actions.remove({ e: Object.keys(lacking.e), M: Object.keys(lacking.M) }), focusItem(0));
  const outcome = plan ? " The plan and the lines are for the others." : "";
  const warnings = warningsView(plan?.warnings ?? []);
  const misfit = plan?.groups.find(({ share }) => !share);
  const advice = misfit?.asked
    ? "Split the group, or add its events without braces so that they can take turns."
    : "Remove an event that competes for its counters, or the modifier D that pins one.";
  return [
    misfit && element("p.warning.advice", {}, element("b", {}, "A group will never be counted. "), advice),
    reasons.length > 0 &&
      element(
        "details.reasons",
        { open: plan ? null : "" },
        element("summary.warning", {}, `${machine.name} cannot count ${reasons.length} of these.${outcome}`),
        reasons.map(([name, reason]) => element("p.note", {}, !reason.includes(name) && `${name}: `, reason)),
        element("button", { click: remove }, "Remove those"),
      ),
    warnings.length > MOST_OPEN_WARNINGS && !misfit
      ? element("details", {}, element("summary.warning", {}, counted(warnings.length, "warning")), warnings)
      : warnings,
  ];
}

/** Instances of one unit that get the same groups are drawn once. */
function familyView(machine, groups, counterSets) {
  const instances = [...groupBy(groups, ({ pmu }) => pmu).values()];
  const alike = groupBy(instances, (own) => own.map(({ events }) => likeness(events)).join());
  return [...alike.values()].map((same) => {
    const [own] = same;
    const counters = counterSets.find(({ pmu }) => pmu === own[0].pmu);
    const hue = colour(machine.cores.findIndex(({ name }) => name === own[0].pmu));
    const hasCounters = counters?.general > 0;
    return element(
      "article.planned",
      hue,
      pmuHeading(machine, same.map(([{ pmu }]) => pmu).filter(Boolean), hasCounters && counted(own.length, "group")),
      hasCounters
        ? own.map((group, at) => countersView(group, at, counters))
        : element("ul.cells", {}, own.flatMap(({ events }) => events).map(cell)),
      counters?.assumed && element("p.note", {}, `The number of counters is assumed (${counters.source}).`),
    );
  });
}

function countersView({ events, share, metrics }, position, { names, watchdog }) {
  const time = share ? `${Math.round(100 * share)}% of the time` : "never counted";
  const caption = [`Group ${position + 1}`, time, metrics.length && `for ${metrics.join(", ")}`];
  const counter = (name) => {
    const event = events.find(({ counter }) => counter === name);
    return event ? cell(event) : element("li.cell.empty", {}, element("b", {}, name), name === watchdog && "watchdog");
  };
  return element(
    "figure.counters",
    {},
    element("figcaption.note", {}, caption.filter(Boolean).join(" · ")),
    element("ul.cells", {}, names.map(counter), events.filter(({ counter }) => !names.includes(counter)).map(cell)),
  );
}

function cell({ name, counter, implied }) {
  const label = [counter ?? "no counter", implied && "added leader"].filter(Boolean).join(" · ");
  return element("li.cell", { "data-counter": counter }, element("b", {}, label), element("span", {}, name));
}
