// The service's routes. URLs are relative, so the page also works below a proxy's prefix.

import { queryOf } from "./address.js";

const PATIENCE_MILLISECONDS = 8000;
const PASSING = ["unreachable", "busy", "stopping", "unauthorized"];

let contact = new AbortController();

export class ApiError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
    this.mayPass = PASSING.includes(code);
  }
}

export function hasToken() {
  return sessionStorage.getItem("pmuscan-token") !== null;
}

export function useToken(token) {
  sessionStorage.setItem("pmuscan-token", token.trim().replace(/[^!-~]/g, "?"));
}

/**
 * The list of machines never waits for other work, so its silence means that the service is gone, and ends every open
 * request. Those have no time limit of their own: a busy service would only be asked the same again. Each panel asks
 * one thing at a time, which leaves this request one of the six connections that a browser opens.
 */
export async function getMachines() {
  try {
    return await get("machines", {}, AbortSignal.timeout(PATIENCE_MILLISECONDS));
  } catch (error) {
    if (error.code === "unreachable") {
      contact.abort();
      contact = new AbortController();
    }
    throw error;
  }
}

/** `seen` is told the revision of the scan that answered. */
export async function get(path, parameters = {}, signal = null, seen = null) {
  const token = sessionStorage.getItem("pmuscan-token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const signals = [signal, contact.signal].filter(Boolean);
  let response, body;
  try {
    response = await fetch(`v1/${path}?${queryOf(parameters)}`, { headers, signal: AbortSignal.any(signals) });
    body = await response.json();
  } catch {
    throw new ApiError("unreachable", "The service does not answer. The page keeps trying.");
  }
  if (!response.ok) throw new ApiError(body.code, body.error);
  seen?.(response.headers.get("Pmuscan-Revision"));
  return body;
}

/** One revision of a served machine. `outdated` is called when an answer turns out to come from another. */
export class Machine {
  #loading = null;

  constructor(summary, outdated) {
    Object.assign(this, summary, { outdated, key: `${summary.name} ${summary.revision}` });
  }

  ask(route, parameters = {}, signal = null) {
    const seen = (revision) => revision !== this.revision && this.outdated();
    return get(`machines/${encodeURIComponent(this.name)}/${route}`, parameters, signal, seen);
  }

  /** Adds `pmus`, `cpus`, `cores` and `spes`, which every panel draws on. */
  loaded() {
    return (this.#loading ??= this.#load());
  }

  async #load() {
    try {
      this.cpus = await this.ask("cpus");
      this.pmus = (await this.ask("pmus")).pmus;
    } catch (error) {
      this.#loading = null;
      throw error;
    }
    this.cores = this.pmus.filter((pmu) => pmu.kind === "core");
    this.spes = this.pmus.filter((pmu) => pmu.name.startsWith("arm_spe_"));
  }
}
