// The CPUs by package and core, coloured by core PMU, with a mark for the SPE PMU that each is bound to.

import { colour, counted, element } from "./dom.js";
import { groupBy, numbersIn } from "./names.js";

const MOST_WITH_NUMBERS = 64;

export function speMark(machine, pmu) {
  return element("i.spe", {}, machine.spes.length > 1 ? `S${machine.spes.indexOf(pmu)}` : "S");
}

export function cpuMap(machine, choosePmu) {
  const [coreOf, speOf] = [machine.cores, machine.spes].map(byCpu);
  const readout = element("p.readout", { id: "readout" });
  const packages = [...groupBy(machine.cpus, (cpu) => cpu.package)];
  const cells = [];
  let active = 0;

  function cell({ cpu, online, package: socket }) {
    const [core, spe] = [coreOf.get(cpu), speOf.get(cpu)];
    const parts = [`CPU ${cpu}`, packages.length > 1 && socket !== null && `package ${socket}`];
    parts.push(online ? (core?.name ?? "no core PMU") : "offline");
    if (machine.spes.length && online) parts.push(spe?.name ?? "no SPE");
    const [label, position] = [parts.filter(Boolean).join(" · "), cells.length];
    const attributes = {
      id: `cpu-${cpu}`,
      role: "option",
      "aria-label": label,
      "data-cpu": cpu,
      "data-pmu": core?.name,
      "data-spe": spe?.name,
      ...colour(machine.cores.indexOf(core)),
      mouseenter: () => (readout.textContent = label),
      click: () => (activate(position), core && choosePmu(core.name)),
    };
    const number = element("span", {}, cpu);
    cells.push(element(online ? "div.cpu" : "div.cpu.offline", attributes, number, spe && speMark(machine, spe)));
    return cells.at(-1);
  }

  function socket([id, cpus]) {
    const cores = [...groupBy(cpus, (cpu) => cpu.thread_siblings ?? cpu.cpu).values()];
    const name = id !== null ? `Package ${id}` : cpus.some((cpu) => cpu.online) ? "Package unknown" : "Offline";
    const sizes = [cores.length < cpus.length && counted(cores.length, "core"), counted(cpus.length, "CPU")];
    const caption = [packages.length > 1 && name, ...sizes].filter(Boolean).join(" · ");
    const row = (alike) => element("div.cores", {}, alike.map((threads) => element("div.core", {}, threads.map(cell))));
    const grid = [...groupBy(cores, (threads) => threads.length).values()].map(row);
    return element("div.package", { role: "group", "aria-label": name }, element("p.note", {}, caption), grid);
  }

  function activate(position) {
    cells[active].setAttribute("aria-selected", "false");
    active = Math.max(0, Math.min(position, cells.length - 1));
    cells[active].setAttribute("aria-selected", "true");
    map.setAttribute("aria-activedescendant", cells[active].id);
    readout.textContent = cells[active].getAttribute("aria-label");
  }

  /** The closest cell that lies in a direction; leaving the line or the column counts for much. */
  function neighbour(right, down) {
    const from = cells[active].getBoundingClientRect();
    const distances = cells.map((other) => {
      const to = other.getBoundingClientRect();
      const [x, y] = [to.x - from.x, to.y - from.y];
      const along = x * right + y * down;
      return along > 1 ? along + 100 * Math.abs(x * down + y * right) : Infinity;
    });
    const least = Math.min(...distances);
    return least === Infinity ? active : distances.indexOf(least);
  }

  function keydown(event) {
    const direction = { ArrowRight: [1, 0], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowUp: [0, -1] }[event.key];
    if (direction) activate(neighbour(...direction));
    else if (event.key === "Home" || event.key === "End") activate(event.key === "Home" ? 0 : cells.length);
    else if (event.key === "Enter" || event.key === " ") cells[active].click();
    else return;
    event.preventDefault();
  }

  if (!machine.cpus.length) return element("p.note", {}, "This machine's files do not list its CPUs.");
  const map = element(
    machine.cpus.length > MOST_WITH_NUMBERS ? "div.map.dense" : "div.map",
    { id: "map", role: "listbox", "aria-label": "CPUs", tabindex: 0, keydown, focus: () => activate(active) },
    packages.map(socket),
  );
  activate(0);
  const needsKey = machine.spes.length > 0 && machine.cpus.length > MOST_WITH_NUMBERS;
  return [map, needsKey && element("p.note", {}, "A dot marks a CPU that has SPE."), readout];
}

/** Fades the CPUs outside some CPU lists. With no list, or one that is null, all stand out alike. */
export function highlightCpus(lists) {
  const chosen = lists.length && !lists.includes(null) ? new Set([...new Set(lists)].flatMap(numbersIn)) : null;
  for (const cell of document.querySelectorAll(".cpu")) {
    cell.classList.toggle("faded", chosen !== null && !chosen.has(+cell.dataset.cpu));
  }
}

function byCpu(pmus) {
  return new Map(pmus.toReversed().flatMap((pmu) => numbersIn(pmu.cpus).map((cpu) => [cpu, pmu])));
}
