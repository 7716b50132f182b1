// The served machines: the header's list of them, and the banners about the service and the open machine.

import { chosen, completeAddress } from "./address.js";
import { Machine, getMachines, hasToken, useToken } from "./api.js";
import { counted, element, fill, page } from "./dom.js";

const POLL_MILLISECONDS = 2000;

export class Fleet {
  #summaries = null;
  #failure = null;
  #polling = null;
  machine = null; // the open one, if it can be served

  /** `changed` is called after each look at the service, and told whether it answered. */
  constructor(changed) {
    this.changed = changed;
    page.dismiss.addEventListener("click", () => (page.change.hidden = true));
    page.login.addEventListener("submit", async (event) => {
      event.preventDefault();
      useToken(page.token.value);
      page.token.value = "";
      await this.#polling;
      await this.poll();
      if (page.login.hidden) page.search.focus();
    });
  }

  get isUnknown() {
    return !this.#summaries && !this.#failure;
  }

  async watch() {
    await this.poll();
    while (true) {
      await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
      if (!document.hidden && page.login.hidden) await this.poll();
    }
  }

  poll() {
    return (this.#polling ??= this.#look().finally(() => (this.#polling = null)));
  }

  async #look() {
    try {
      [this.#summaries, this.#failure] = [await getMachines(), null];
    } catch (error) {
      this.#failure = error;
    }
    const needsToken = this.#failure?.code === "unauthorized";
    const wasAsked = !page.login.hidden;
    page.login.hidden = !needsToken;
    if (needsToken && !wasAsked) page.token.focus();
    this.changed(!this.#failure);
  }

  /** Opens the chosen machine, or its new revision. */
  update() {
    const summaries = this.#summaries ?? [];
    if (!chosen.machine && summaries.length) completeAddress({ machine: summaries[0].name });
    const summary = summaries.find(({ name }) => name === chosen.machine);
    const last = this.machine;
    if (summary?.name !== last?.name || summary?.revision !== last?.revision) {
      this.machine = summary?.revision ? new Machine(summary, () => this.poll()) : null;
      page.change.hidden = !last || last.name !== this.machine?.name;
      page.news.textContent = `${chosen.machine} has changed. These answers are from its scan of ${summary?.scanned}.`;
    }
    listMachines(summaries);
    const facts = this.machine ? [summary.arch, summary.cpuid, counted(summary.pmu_count, "PMU")] : [];
    setText(page.facts, facts.filter(Boolean).join(" · "));
    setText(page.problem, this.#problem(summary));
    page.problem.hidden = !page.problem.textContent;
    document.title = this.machine ? `${summary.name} · pmuscan` : "pmuscan";
  }

  #problem(summary) {
    if (this.#failure) return this.#failure.code === "unauthorized" && !hasToken() ? "" : this.#failure.message;
    if (!this.#summaries) return "";
    if (!summary) return chosen.machine ? `No machine is named ${chosen.machine}.` : "No machines are served.";
    if (summary.status === "stale") return `This is the last good state, of ${summary.scanned}: ${summary.error}`;
    return summary.error ?? "";
  }
}

function listMachines(summaries) {
  const labels = summaries.map(({ name, status }) => (status === "ok" ? name : `${name} (${status})`));
  if (labels.join() !== [...page.machine.options].map((option) => option.text).join()) {
    fill(page.machine, summaries.map(({ name }, at) => element("option", { value: name }, labels[at])));
  }
  if (page.machine.value !== chosen.machine) page.machine.value = chosen.machine;
}

/** Setting the same text again would end the user's selection of it, and make a screen reader repeat it. */
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
