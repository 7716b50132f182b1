// The little that the page reads out of a spec's text, and how it writes text for a shell.

/** What the search box asks for. A spec that is pasted from a command line comes with its option and its quotes. */
export function askedText(typed) {
  const text = typed.trim().replace(/^-[eM]\s+/, "");
  const quoted = /^['"`‘“](.*)['"`’”]$/s.exec(text);
  return quoted ? quoted[1].replace(/'\\''|'"'"'/g, "'").trim() : text;
}

/** Whether typed text is meant as a spec, and not as words to search for. */
export function isSpec(text) {
  const tight = text.replace(/\s*,\s*/g, ",");
  return /^\{|=|^r(?=.*\d)[0-9a-f]+$/.test(tight) || (/[\/:,]/.test(tight) && !/\s/.test(tight));
}

/** The name inside a spec of one event, such as cpu/name,cmask=1/u; "" for a list, a group or bare terms. */
export function innerName(spec) {
  const onPmu = /^[^\/{,]+\/([\w.\-]+)(?:,[^\/]*)?\/\w*$/;
  const bare = /^([\w.\-]+)(?:\/[^\/]*\/\w*|:[ukhpPGHSDIWebRX]+)?$/;
  const tracepoint = /^(\w+:\w+)$/;
  return (onPmu.exec(spec) ?? bare.exec(spec) ?? tracepoint.exec(spec))?.[1].toLowerCase() ?? "";
}

/** A listed name such as pmu/name,chip=?/ is no spec until its parameters are filled in. */
export function withoutParameters(spec) {
  return spec.replace(/,[\w\-]+=\?/g, "");
}

/** A refused spec as the text before its column, the word there, and the rest. */
export function splitAt(spec, column) {
  const characters = [...spec];
  const rest = characters.slice(column - 1).join("");
  const word = /^(?:[\w.\-]+|.?)/su.exec(rest)[0];
  return [characters.slice(0, column - 1).join(""), word, rest.slice(word.length)];
}

export function shellWord(text) {
  return /^[\w@%+=:,.\/\-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
