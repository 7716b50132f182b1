// Config words drawn bit by bit, 32 to a row, under the fields that own the bits.

import { colour, element } from "./dom.js";
import { numbersIn } from "./names.js";

export const WORDS = ["config", "config1", "config2", "config3", "config4"];
const ROW_BITS = 32;
const FIRST_COLOUR = 2; // the first two stand for the core PMUs of a hybrid machine

/** `fields` are those in use, each with a term, a format and perhaps a value. `words` is null for a bare layout. */
export function bitLayout(fields, formats, words) {
  const used = fields.map(placed).sort(byPlace);
  used.forEach((field, index) => (field.index = FIRST_COLOUR + index));
  const idle = Object.entries(formats).map(([term, format]) => placed({ term, format }));
  const drawn = WORDS.filter((word) => used.some((field) => field.word === word) || (words && BigInt(words[word])));
  const figures = (drawn.length ? drawn : WORDS.slice(0, words ? 1 : 0)).map((word) =>
    figure(word, [...used, ...idle.sort(byPlace)].filter((field) => field.word === word), words?.[word]),
  );
  return [figures, used.length > 0 && legend(used, Boolean(words))];
}

function placed(field) {
  const [word, ranges] = field.format.replaceAll(" ", "").split(":");
  return { ...field, word, bits: numbersIn(ranges), index: -1 };
}

function byPlace(a, b) {
  return a.word.localeCompare(b.word) || a.bits[0] - b.bits[0] || a.bits.length - b.bits.length;
}

function figure(word, fields, text) {
  // Of fields that overlap only the first is drawn; the legend has all that are in use.
  const owners = new Array(64).fill(null);
  for (const field of fields) {
    if (field.bits.every((bit) => !owners[bit])) field.bits.forEach((bit) => (owners[bit] = field));
  }
  const value = text === undefined ? null : BigInt(text);
  const isHighUsed = owners.slice(ROW_BITS).some((field) => field?.index >= 0) || value >= 1n << 32n;
  const label = `${word} ${text ?? ""}: ${[...new Set(owners)].filter(Boolean).map((field) => field.term).join(", ")}`;
  return element(
    "figure.word",
    { "data-word": word },
    element("figcaption", {}, word, " ", text && element("b", {}, text)),
    element("div", { role: "img", "aria-label": label }, isHighUsed && row(owners, value, 63), row(owners, value, 31)),
  );
}

function row(owners, value, top) {
  const stretches = [];
  for (let bit = top; bit > top - ROW_BITS; bit--) {
    if (stretches.at(-1)?.field !== owners[bit]) stretches.push({ field: owners[bit], bits: [] });
    stretches.at(-1).bits.push(bit);
  }
  const ticks = [0, 8, 16, 24].map((step) => [top - step, top - step - 7].map((bit) => element("span", {}, bit)));
  return [
    element("div.ruler", {}, ticks.map((ends) => element("div", {}, ends))),
    element("div.bits", {}, stretches.map(({ field, bits }) => stretch(field, bits, value))),
  ];
}

function stretch(field, bits, value) {
  const kind = !field ? "free" : field.index < 0 ? "idle" : "used";
  const digit = (bit) => {
    const isSet = value !== null && Boolean((value >> BigInt(bit)) & 1n);
    return element(isSet ? "span.set" : "span", { "data-bit": bit }, value === null ? "·" : isSet ? "1" : "0");
  };
  // A name that is too long for its bits stands upright.
  const isNarrow = field && field.term.length > 1.3 * bits.length && bits.length < 4;
  return element(
    `div.stretch.${kind}`,
    { "--span": bits.length, title: field && `${field.term} ${field.format}`, ...colour(field?.index) },
    element("div.digits", {}, bits.map(digit)),
    field && element(isNarrow ? "div.term.upright" : "div.term", {}, field.term),
  );
}

function legend(fields, hasValues) {
  const row = (field) => {
    const value = hasValues ? [field.value, BigInt(field.value).toString()] : [field.bits.length];
    const name = element("td", {}, element("i.swatch", colour(field.index)), field.term);
    return element("tr", {}, name, [field.format, ...value].map((text) => element("td", {}, text)));
  };
  const titles = ["Term", "Bits", ...(hasValues ? ["Value", "Decimal"] : ["Width"])];
  const head = element("tr", {}, titles.map((title) => element("th", { scope: "col" }, title)));
  const table = element("table.fields", {}, element("thead", {}, head), element("tbody", {}, fields.map(row)));
  return element("div.wide", {}, table);
}
