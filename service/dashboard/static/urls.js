// Addresses of routes and pages. All that a page shows follows from its own, so it can be shared.

export function withQuery(path, query = {}) {
  const search = String(
    new URLSearchParams(Object.entries(query).filter(([, value]) => value || value === 0)),
  );
  return search ? `${path}?${search}` : path;
}

/**
 * Writes the page's state into the address bar, without showing the page anew. Back returns to the state before,
 * and a run of `typed` changes is one step.
 */
export function remember(query, typed = false) {
  const address = withQuery(location.hash.split("?")[0], query);
  if (address === location.hash) return;
  history[typed && history.state?.typed ? "replaceState" : "pushState"]({ typed }, "", address);
}
