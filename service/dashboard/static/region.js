// A part of a page that waits for data, with its loading and error states.

import { fill, h } from "./dom.js";
import { failure } from "./widgets.js";

const rendered = new WeakMap(); // what each node was last given, before charts drew into it

/** Shows what `render(signal)` resolves to. `refresh()` renders again, and only the latest call counts. */
export function region(pageSignal, render) {
  const node = h("div.stack", null, h("p.loading", { role: "status" }, "Loading…"));
  let latest = new AbortController();

  async function refresh() {
    latest.abort();
    latest = new AbortController();
    const signal = AbortSignal.any([pageSignal, latest.signal]);
    node.ariaBusy = "true";
    let content;
    try {
      content = await render(signal);
    } catch (error) {
      content = failure(error, h("button", { onclick: refresh }, "Try again"));
    }
    if (signal.aborted) return;
    node.ariaBusy = null;
    replace(node, content);
  }

  return { node, refresh, shown: refresh() };
}

/** A region that is rendered again and again, for as long as its page is shown. */
export function polled(signal, seconds, render) {
  const { node, refresh, shown } = region(signal, render);
  (async () => {
    await shown;
    while (await pause(seconds, signal)) {
      if (!document.hidden && !document.querySelector("dialog")) await refresh();
    }
  })();
  return { node, refresh };
}

/** Runs `act` once typing has paused. */
export function debounced(act, signal) {
  let timer;
  return (...given) => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || act(...given), 200);
  };
}

/** Resolves to whether the page is still shown. */
export function pause(seconds, signal) {
  return new Promise((resolve) => setTimeout(() => resolve(!signal.aborted), seconds * 1000));
}

/** Leaves equal content alone, and otherwise keeps the keyboard on the control that it was on. */
export function replace(node, content) {
  const fresh = h("div", null, content);
  if (rendered.get(node)?.isEqualNode(fresh)) return;
  rendered.set(node, fresh.cloneNode(true));
  const focused = node.contains(document.activeElement) && document.activeElement;
  fill(node, ...fresh.childNodes);
  if (!focused) return;
  const alike = (other) => other.textContent === focused.textContent && other.href === focused.href;
  [...node.querySelectorAll(focused.tagName)].find(alike)?.focus({ preventScroll: true });
}
