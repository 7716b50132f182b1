// The collected events and metrics: their groups drawn on the counters, and the commands that count them.

import { colour, copyable, counted, element, page, warningsView } from "./dom.js";
import { groupBy, stem } from "./names.js";
import { likeness } from "./outcomes.js";
import { pmuHeading } from "./pmus.js";
import { shellWord } from "./specs.js";

export function itemsView({ e, M }, actions) {
  const item = (option) => (name) => {
    const click = () => (actions.remove(option, name), page.selection.focus());
    const remove = { "aria-label": `Remove ${name}`, click };
    return element("span.item", {}, element("code", {}, name), element("button", remove, "×"));
  };
  return [
    element("h2", {}, "Selection"),
    e.map(item("e")),
    M.map(item("M")),
    element("button.clear", { click: actions.clear }, "Clear"),
  ];
}

export async function planView(machine, { e, M }, signal) {
  const plan = await machine.ask("plan", { event: e, metric: M }, signal);
  const words = [...e.flatMap((spec) => ["-e", spec]), ...(M.length ? ["-M", M.join(",")] : [])];
  const families = groupBy(plan.groups, ({ pmu }) => stem(pmu ?? ""));
  return [
    copyable("pmuscan", `pmuscan stat -a ${words.map(shellWord).join(" ")}`),
    copyable("perf", plan.perf_command),
    warningsView(plan.warnings),
    [...families.values()].map((groups) => familyView(machine, groups, plan.counters)),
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
      hasCounters ? own.map((group, at) => groupView(group, at, counters)) : seats(own.flatMap(({ events }) => events)),
      counters?.assumed && element("p.note", {}, counters.source),
    );
  });
}

function groupView({ events, share, metrics }, position, { names, watchdog }) {
  const time = share ? `${Math.round(100 * share)}% of the time` : "never counted";
  const caption = [`Group ${position + 1}`, time, metrics.length && `for ${metrics.join(", ")}`];
  const counter = (name) => {
    const event = events.find(({ counter }) => counter === name);
    return event ? seat(event) : element("li.seat.empty", {}, element("b", {}, name), name === watchdog && "watchdog");
  };
  return element(
    "figure.counters",
    {},
    element("figcaption.note", {}, caption.filter(Boolean).join(" · ")),
    element("ul.seats", {}, names.map(counter), events.filter(({ counter }) => !names.includes(counter)).map(seat)),
  );
}

function seats(events) {
  return element("ul.seats", {}, events.map(seat));
}

function seat({ name, counter, implied }) {
  const label = [counter ?? "no counter", implied && "added leader"].filter(Boolean).join(" · ");
  return element("li.seat", { "data-counter": counter }, element("b", {}, label), element("span", {}, name));
}
