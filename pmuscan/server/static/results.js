// The list of events. It draws a few screens of rows, and more as they are reached.

import { colour, element, fill } from "./dom.js";
import { groupBy, stem } from "./names.js";

const ROWS_AT_ONCE = 150;

/** One entry for each name, however many core types or instances list it. Names that hold the words come first. */
export function entriesOf(rows, query) {
  const shared = ({ EventName: name, Unit: unit }) =>
    name.startsWith(`${unit}/`) && !name.endsWith("//") ? stem(unit) + name.slice(unit.length) : name;
  const entries = [...groupBy(rows, shared)].map(([name, own]) => ({
    name: own.length > 1 ? name : own[0].EventName,
    units: [...new Set(own.map((row) => row.Unit))],
    rows: own,
  }));
  const [words, exact] = [wordsOf(query), query.trim().toLowerCase()];
  const rank = ({ name }) => (name === exact ? -1 : words.filter((word) => !name.toLowerCase().includes(word)).length);
  return entries.sort((a, b) => rank(a) - rank(b));
}

function wordsOf(query) {
  return query.toLowerCase().split(/[\s*?]+/).filter(Boolean);
}

export class Results {
  constructor(list, input, choose) {
    Object.assign(this, { list, input, choose, entries: [], words: [], cores: [], active: -1 });
    list.addEventListener("scroll", () => {
      if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) this.drawUpTo(list.children.length);
    });
  }

  show(entries, query, cores, chosenName) {
    Object.assign(this, { entries, cores, active: -1 });
    this.words = wordsOf(query);
    this.input.removeAttribute("aria-activedescendant");
    fill(this.list).scrollTop = 0;
    this.drawUpTo(0);
    const chosen = entries.findIndex((entry) => entry.name === chosenName);
    if (chosen >= 0) this.activate(chosen);
  }

  move(steps) {
    if (!this.entries.length) return;
    this.activate(Math.max(0, Math.min(this.active + steps, this.entries.length - 1)));
    this.choose(this.entries[this.active].name);
  }

  activate(position) {
    this.drawUpTo(position);
    this.list.children[this.active]?.setAttribute("aria-selected", "false");
    const row = this.list.children[(this.active = position)];
    row.setAttribute("aria-selected", "true");
    row.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", row.id);
  }

  drawUpTo(position) {
    const start = this.list.children.length;
    if (position < start) return;
    const more = this.entries.slice(start, position + ROWS_AT_ONCE);
    this.list.append(...more.map((entry, offset) => this.row(entry, start + offset)));
  }

  row({ name, units, rows, hint }, position) {
    const click = () => {
      this.move(position - this.active);
      this.input.focus({ preventScroll: true });
    };
    const [first = {}] = rows;
    const tags = name.includes("/") ? [units.length > 1 && `×${units.length}`] : units;
    const tag = (text) => text && element("span.tag", colour(this.cores.indexOf(text)), text);
    const terms = first.Encoding?.replace(/^.*?\/|\/$/g, "");
    const about = hint ?? first.BriefDescription ?? first.PublicDescription ?? terms;
    return element(
      "li",
      { id: `result-${position}`, role: "option", "aria-selected": "false", click },
      element("span.name", {}, marked(name, this.words)),
      element("span.about", {}, marked(about ?? "", hint ? [] : this.words)),
      element("span.tags", {}, first.Deprecated && tag("deprecated"), tags.map(tag)),
    );
  }
}

function marked(text, words) {
  const lower = text.toLowerCase();
  const parts = [];
  let done = 0;
  for (let at = 0; at < text.length; at = Math.max(at + 1, done)) {
    const word = words.find((word) => lower.startsWith(word, at));
    if (word) parts.push(text.slice(done, at), element("mark", {}, text.slice(at, (done = at + word.length))));
  }
  return [parts, text.slice(done)];
}
