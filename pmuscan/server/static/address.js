// What the user has chosen. It lives in the URL's fragment, so Back, reload and a shared link all bring it back.

const TEXTS = ["machine", "q", "pmu", "deprecated", "event"];
const LISTS = ["e", "M"]; // the selection, named as the options of stat

export const chosen = {};
let lastGesture = null;

export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key of TEXTS) chosen[key] = given.get(key) ?? "";
  for (const key of LISTS) chosen[key] = [...new Set(given.getAll(key))].filter(Boolean);
  lastGesture = null;
}

/**
 * Each change is a step for Back, but a run of one `gesture`, such as typing, is a single step. `leftAt` is how far the
 * page was scrolled, which the earlier step keeps in its state.
 */
export function changeAddress(changes, gesture = null, leftAt = null) {
  const before = fragment();
  Object.assign(chosen, changes);
  if (fragment() === before) return;
  if (gesture && gesture === lastGesture) {
    history.replaceState(null, "", fragment());
  } else {
    history.replaceState({ leftAt }, "");
    history.pushState(null, "", fragment());
  }
  lastGesture = gesture;
}

/** For a default that the user did not choose, which is no step. */
export function completeAddress(defaults) {
  Object.assign(chosen, defaults);
  history.replaceState(null, "", fragment());
}

/** A list repeats its key, and an empty value is left out. */
export function queryOf(parameters) {
  const pairs = Object.entries(parameters).flatMap(([key, value]) => [value].flat().map((item) => [key, item]));
  return new URLSearchParams(pairs.filter(([, value]) => value));
}

function fragment() {
  return `#${queryOf(chosen)}`;
}
