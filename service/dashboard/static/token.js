// The access token: asked for when the service wants one, and kept for as long as the tab.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { field } from "./widgets.js";

const KEY = "tilewright.token";
const forget = document.getElementById("forget-token");
let asking = null; // requests that are refused together share one prompt
let declined = false; // until the user acts again, or every poll would bring the prompt back

export function currentToken() {
  return sessionStorage.getItem(KEY);
}

/** Resolves to whether the service accepted a new token. Until it does, the old one stays. */
export async function askForToken(status) {
  if (declined) return false;
  asking ??= prompt(status).finally(() => (asking = null));
  const page = location.hash;
  const accepted = await asking;
  declined = !accepted && page === location.hash;
  return accepted;
}

function prompt(status) {
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  return ask({
    title: "Enter a token",
    content: [h("p", null, reason(status)), field("Token", input)],
    verb: "Continue",
    async act() {
      const token = input.value.trim();
      input.value = "";
      input.focus();
      const { status } = await fetch("socs", { headers: { Authorization: `Bearer ${token}` } });
      if (status === 401) throw new Error("The service did not accept that token.");
      sessionStorage.setItem(KEY, token);
      forget.hidden = false;
    },
  });
}

function reason(status) {
  if (status === 403) return "This token may only read. To change anything, enter the write token.";
  if (currentToken()) return "The service no longer accepts this tab’s token.";
  return "This service needs its read token or its write token. This tab keeps it until you close it.";
}

for (const type of ["click", "hashchange"])
  addEventListener(type, () => (declined = false), { capture: true });
forget.hidden = !currentToken();
forget.onclick = () => {
  sessionStorage.removeItem(KEY);
  location.reload();
};
