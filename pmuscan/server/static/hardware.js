// The side panel: the CPU map, the core and SPE PMUs with their caps, and the other PMUs by family.

import { cpuMap, speMark } from "./cpumap.js";
import { colour, counted, element, facts, warningsView } from "./dom.js";
import { groupBy, stem } from "./names.js";

export function hardwareView(machine, choosePmu) {
  const choice = (name, ...children) =>
    element("button.pmu", { "data-choice": name, click: () => choosePmu(name) }, children);

  function card(pmu, mark) {
    const cpus = pmu.cpus === null ? "" : pmu.cpus ? `CPUs ${pmu.cpus}` : "all offline";
    const model = machine.cores.some((core) => core.cpuid !== machine.cpuid) && pmu.cpuid;
    return element(
      "div.card",
      {},
      choice(pmu.name, mark, element("b", {}, pmu.name), element("span.note", {}, cpus)),
      facts([["CPU id", model], ...Object.entries(pmu.caps)]),
    );
  }

  function family([shared, pmus]) {
    const name = pmus.length > 1 ? shared : pmus[0].name;
    const count = element("span.note", {}, pmus.length > 1 && `×${pmus.length}`);
    return element("li", {}, choice(name, element("span", {}, name), count));
  }

  const others = machine.pmus.filter((pmu) => !machine.cores.includes(pmu) && !machine.spes.includes(pmu));
  const kinds = [["uncore", "Uncore PMUs"], ["other", "Other PMUs"]].map(([kind, title]) => {
    const families = [...groupBy(others.filter((pmu) => pmu.kind === kind), (pmu) => stem(pmu.name))];
    return families.length > 0 && [element("h2", {}, title), element("ul.families", {}, families.map(family))];
  });
  const warnings = warningsView(machine.warnings);
  const summary = element("summary", {}, counted(warnings.length, "warning"));
  return [
    element("h2", {}, "CPUs"),
    cpuMap(machine, choosePmu),
    warnings.length > 0 && element("details", {}, summary, warnings),
    element("h2", {}, "Core PMUs"),
    machine.cores.map((pmu, index) => card(pmu, element("i.swatch", colour(index)))),
    !machine.cores.length && element("p.note", {}, "None, so no hardware events. pmuscan doctor says why."),
    machine.spes.length > 0 && element("h2", {}, "Statistical Profiling (SPE)"),
    machine.spes.map((pmu) => card(pmu, speMark(machine, pmu))),
    kinds,
  ];
}
