// One PMU, or a family of them, with its caps and the layout of its fields.

import { bitLayout } from "./bits.js";
import { colour, counted, element, facts } from "./dom.js";
import { folded, groupBy } from "./names.js";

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

export function pmuHeading(machine, names, note) {
  const swatch = element("i.swatch", colour(machine.cores.findIndex((pmu) => pmu.name === names[0])));
  return element("h3", {}, swatch, folded(names) || "Any PMU", element("span.note", {}, note));
}
