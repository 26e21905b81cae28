// The service's routes. Paths are relative, so the dashboard also works under a proxy's prefix.

import { parse } from "./json.js";
import { askForToken, currentToken } from "./token.js";
import { withQuery } from "./urls.js";

export async function get(path, query, signal) {
  return parse(await (await send(withQuery(path, query), { signal })).text());
}

/** `body` is JSON text or a file, and is sent as it is. A retry with the same `key` starts nothing twice. */
export async function post(path, body, { type = "application/json", key, signal } = {}) {
  const headers = { "Content-Type": type, ...(key && { "Idempotency-Key": key }) };
  return parse(await (await send(path, { method: "POST", body, signal }, headers)).text());
}

/** Fails with the service's warning, if that says why the file holds nothing. */
export async function download(path, query) {
  const response = await send(withQuery(path, query));
  const warning = response.headers.get("Tilewright-Warning");
  if (warning) throw new Error(`There is nothing to export: ${warning}.`);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  return new File([await response.blob()], name);
}

async function send(path, options = {}, headers = {}) {
  const token = currentToken();
  const authorization = token && { Authorization: `Bearer ${token}` };
  const response = await fetch(path, { ...options, headers: { ...headers, ...authorization } }).catch(() => {
    throw new Error("The service does not answer.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const needsToken = response.status === 401 || (response.status === 403 && token);
  if (needsToken && (token !== currentToken() || (await askForToken(response.status)))) {
    return send(path, options, headers);
  }
  throw new Error(detail ?? `The service answered with status ${response.status}.`);
}
