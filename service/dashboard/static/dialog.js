// A modal question.

import { h } from "./dom.js";
import { form } from "./widgets.js";

/** Resolves to whether `act` was done. If it fails, the dialog stays open and says why. It ends with its page. */
export function ask({ title, content, verb, act, dismissal = "Cancel", danger = false }) {
  const buttons = h(
    "div.actions",
    null,
    h("button", { type: "button", onclick: dismiss }, dismissal),
    h(danger ? "button.danger" : "button.primary", null, verb),
  );
  function dismiss() {
    dialog.close();
  }
  async function submit() {
    await act();
    dialog.close("done");
  }
  const dialog = h("dialog", { ariaLabel: title }, form(submit, [h("h2", null, title), content], buttons));
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", dismiss);
  return new Promise((resolve) => {
    dialog.onclose = () => {
      removeEventListener("hashchange", dismiss);
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}
