// The service's routes. URLs are relative, so the page also works below a proxy's prefix.

export class ApiError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export function useToken(token) {
  sessionStorage.setItem("pmuscan-token", token.trim().replace(/[^!-~]/g, "?"));
}

export async function get(path, parameters = {}, signal = undefined) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  const token = sessionStorage.getItem("pmuscan-token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  let response, body;
  try {
    response = await fetch(`v1/${path}?${query}`, { headers, signal });
    body = await response.json();
  } catch (error) {
    throw signal?.aborted ? error : new ApiError("unreachable", "the service does not answer");
  }
  if (!response.ok) throw new ApiError(body.code, body.error);
  return body;
}

/** Runs one task at a time: a new one drops the last, whose answer could otherwise come later and win. */
export function latestOnly() {
  let controller;
  return async (task, fail) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) fail(error);
    }
  };
}
