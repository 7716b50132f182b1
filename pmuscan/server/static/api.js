// The service's routes. URLs are relative, so the page also works below a proxy's prefix.

import { queryOf } from "./address.js";

const PATIENCE_MILLISECONDS = 8000;
const PASSING = ["unreachable", "busy", "stopping", "unauthorized"];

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

/** `seen` is told the revision of the scan that answered. */
export async function get(path, parameters = {}, signal = null, seen = null) {
  const token = sessionStorage.getItem("pmuscan-token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const signals = [signal, AbortSignal.timeout(PATIENCE_MILLISECONDS)].filter(Boolean);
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
      [{ pmus: this.pmus }, this.cpus] = await Promise.all([this.ask("pmus"), this.ask("cpus")]);
    } catch (error) {
      this.#loading = null;
      throw error;
    }
    this.cores = this.pmus.filter((pmu) => pmu.kind === "core");
    this.spes = this.pmus.filter((pmu) => pmu.name.startsWith("arm_spe_"));
  }
}
