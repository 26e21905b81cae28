// The pieces that pages are made of.

import { fill, h } from "./dom.js";

/** Also names the browser's tab. */
export function heading(title, subtitle, ...actions) {
  document.title = `${title} · tilewright`;
  return h(
    "header.heading",
    null,
    h("div", null, h("h1", null, title), subtitle && h("p", null, subtitle)),
    h("div.actions", null, actions),
  );
}

export function card(title, { hint, aside }, ...content) {
  return h(
    "section.card",
    { ariaLabel: title },
    h("header", null, h("div", null, h("h2", null, title), hint && h("p", null, hint)), aside),
    content,
  );
}

export function stat(label, value, note) {
  return h("div.stat", null, h("dt", null, label), h("dd.value", null, value), note && h("dd", null, note));
}

/** A list of names and values. Those without a value are left out. */
export function facts(entries) {
  const rows = Object.entries(entries).filter(([, value]) => value != null);
  return h(
    "dl.facts",
    null,
    rows.map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))),
  );
}

export function badge(text, tone = "neutral") {
  return h(`span.badge.${tone}`, null, text);
}

export function empty(title, ...advice) {
  return h("div.empty", null, h("strong", null, title), h("p", null, advice));
}

export function notice(...content) {
  return h("p.notice", { role: "status" }, content);
}

export function failure(error, action) {
  return h("div.notice.bad", { role: "alert" }, h("span", null, error.message), action);
}

export function field(label, control) {
  return h("label.field", null, h("span", null, label), Object.assign(control, { ariaLabel: label }));
}

export function checkbox(label, input) {
  return h("label.check", null, Object.assign(input, { type: "checkbox" }), label);
}

/** Each choice is a value, or a value and its label. */
export function select(properties, choices) {
  const options = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h(
    "select",
    properties,
    options.map(([value, label]) => h("option", { value }, label)),
  );
}

/** It cannot be sent twice at once, and shows above its buttons why `submit` failed. */
export function form(submit, content, buttons) {
  const problem = h("div");
  const node = h("form.stack", null, content, problem, buttons);
  node.onsubmit = async (event) => {
    event.preventDefault();
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    fill(problem);
    try {
      await submit(Object.fromEntries(new FormData(node)));
    } catch (error) {
      fill(problem, failure(error));
    }
    node.ariaBusy = null;
  };
  return node;
}
