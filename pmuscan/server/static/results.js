// The list of events and metrics. It draws a few screens of rows, and more as they are reached.

import { colour, element, fill } from "./dom.js";

const ROWS_AT_ONCE = 150;

function wordsOf(query) {
  return query.toLowerCase().split(/[\s*?]+/).filter(Boolean);
}

/** `choose` is given an entry, and how it was chosen: by "click", "arrow" or "enter". */
export class Results {
  constructor(list, input, choose) {
    Object.assign(this, { list, input, choose, entries: [], words: [], cores: [], active: -1 });
    list.addEventListener("scroll", () => {
      if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) this.drawUpTo(list.children.length);
    });
  }

  show(entries, query, cores) {
    Object.assign(this, { entries, cores, active: -1 });
    this.words = wordsOf(query);
    fill(this.list).scrollTop = 0;
    this.drawUpTo(0);
  }

  mark(name) {
    if (this.entries[this.active]?.name === name) return;
    this.activate(this.entries.findIndex((entry) => entry.name === name));
  }

  move(steps) {
    if (!this.entries.length) return;
    this.activate(Math.max(0, Math.min(this.active + steps, this.entries.length - 1)));
    this.choose(this.entries[this.active], steps ? "arrow" : "enter");
  }

  activate(position) {
    this.drawUpTo(position);
    this.list.children[this.active]?.setAttribute("aria-selected", "false");
    const row = this.list.children[(this.active = position)];
    if (!row) return this.input.removeAttribute("aria-activedescendant");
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

  row({ kind, name, units = [], marks = [], about, hint }, position) {
    const click = () => {
      this.activate(position);
      this.choose(this.entries[position], "click");
    };
    const owners = units.length > 3 || name.includes("/") ? [units.length > 1 && `×${units.length}`] : units;
    const tag = (text) => text && element("span.tag", colour(this.cores.indexOf(text)), text);
    return element(
      "li",
      { id: `result-${position}`, role: "option", "aria-selected": "false", "data-kind": kind, click },
      element("span.name", {}, marked(name, hint ? [] : this.words)),
      element(hint ? "span.about.hint" : "span.about", {}, hint ?? marked(about ?? "", this.words)),
      element("span.tags", {}, [["metric", "group"].includes(kind) && kind, ...marks, ...owners].map(tag)),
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
