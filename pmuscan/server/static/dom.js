// Builds elements. Strings only ever become text nodes, so nothing from a table or a machine is read as markup.

const COLOURS = 8;
const TONES = { yes: "yes", supported: "yes", no: "no", unsupported: "no", unavailable: "no", "no value": "no" };

/** The elements of index.html, by id. */
export const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));

/** `selector` is a tag with classes, such as "p.note". Children may be nested lists, and false or null for none. */
export function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export function colour(index) {
  return { "--hue": index >= 0 ? `var(--hue-${index % COLOURS})` : "var(--muted)" };
}

/** Rows with no value are left out. */
export function facts(rows) {
  const given = rows.filter(([, value]) => value || value === 0);
  const items = given.map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return given.length > 0 && element("dl", {}, items);
}

export function copyable(label, text) {
  const code = element("code", {}, text);
  const button = element("button", { "aria-label": `Copy ${text}`, "aria-live": "polite", click: copy }, "Copy");

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // Browsers offer no clipboard to a remote page without TLS.
      getSelection().selectAllChildren(code);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }

  return element("div.copyable", {}, element("span", {}, label), code, button);
}

export function chips(names, click) {
  const chip = (name) => element("button.chip", { click: () => click(name) }, name);
  return names.length > 0 && element("span.chips", {}, names.map(chip));
}

/** A word such as "yes" or "unverified", in the colour of its meaning. */
export function badge(word) {
  return element(`b.badge.${TONES[word] ?? "unsure"}`, {}, word);
}

export function warningsView(texts) {
  return [...new Set(texts)].map((text) => text && element("p.warning", {}, text));
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
