// CPU lists and PMU names, as the page shows them.

/** "0-3,8" as numbers. Bit ranges are written the same way. */
export function numbersIn(list) {
  const spans = [...(list ?? "").matchAll(/(\d+)(?:-(\d+))?/g)];
  return spans.flatMap(([, first, last = first]) => Array.from({ length: last - first + 1 }, (_, at) => +first + at));
}

/** What the instances of one unit share: uncore_cha for uncore_cha_12, dsa for dsa2. _a72 names a product. */
export function stem(name) {
  return name.replace(/_(?![a-f]\d{1,3}$)(?=[a-f]*\d)[0-9a-f]+$|(?<=(?:^|_)[a-z]{2,})\d+$/, "");
}

/** Whether text is the name of one of the machine's PMUs, or of a family of them. */
export function namesPmu(machine, text) {
  return machine.pmus.some(({ name }) => name === text || stem(name) === text);
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

export function folded(names) {
  const groups = groupBy(names, stem);
  return [...groups].flatMap(([shared, own]) => (own.length > 2 ? `${shared} ×${own.length}` : own)).join(", ");
}
