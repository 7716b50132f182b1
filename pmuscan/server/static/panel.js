// A part of the page that shows the answer to one question, and never the answer to an earlier one.

import { ApiError } from "./api.js";
import { element } from "./dom.js";

/** What the service answers is told by the panel that asks the same. Any other error is a defect of the page. */
export function reportDefect(error) {
  if (!(error instanceof ApiError)) reportError(error);
}

export class Panel {
  #question = null;
  #controller = null;
  #mayPass = false;
  settled = Promise.resolve();

  /** `show` draws an answer, and `tell` a node that stands in for one. */
  constructor(node, show, tell = show) {
    Object.assign(this, { node, show, tell });
  }

  /** Does nothing if the question is the last one, unless that failed for a passing cause and `retry` is set. */
  ask(question, load, retry) {
    const key = JSON.stringify(question);
    if (key === this.#question && !(retry && this.#mayPass)) return;
    [this.#question, this.#mayPass] = [key, false];
    this.#controller?.abort();
    this.#controller = new AbortController();
    this.settled = this.#answer(load, this.#controller.signal);
  }

  async #answer(load, signal) {
    this.tell(element("p.loading", {}, "Loading…"));
    this.node.setAttribute("aria-busy", "true");
    try {
      const answer = await load(signal);
      if (!signal.aborted) this.show(answer);
    } catch (error) {
      if (signal.aborted) return;
      this.#mayPass = error.mayPass;
      this.tell(element("p.warning.failure", {}, error.message));
      reportDefect(error);
    } finally {
      if (!signal.aborted) this.node.setAttribute("aria-busy", "false");
    }
  }
}
