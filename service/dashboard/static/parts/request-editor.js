// Edits the body of `POST /tiling/{op}`. The text is the request; the menus only read and change it.

import { h } from "../dom.js";
import { parse, pretty } from "../json.js";
import { withQuery } from "../urls.js";
import { field, select } from "../widgets.js";

export function playgroundLink({ op, name, count, ...request }) {
  return withQuery("#/playground", { op, request: pretty(request) });
}

/** `onChange` is told whether the change was typed. */
export function requestEditor({ ops, socs, kernels }, query, onChange) {
  const byName = new Map(ops.map((each) => [each.name, each]));
  const op = select({ onchange: changeOp }, [...byName.keys()]);
  const example = (name) => pretty(byName.get(name).example);
  if (byName.has(query.op)) op.value = query.op;
  let lastOp = op.value;
  const text = h("textarea", {
    rows: 13,
    spellcheck: false,
    value: query.request ?? example(op.value),
    oninput: () => changed(true),
  });
  const menu = (name, choices) =>
    select({ name, onchange: ({ target }) => set(name, target.value || undefined) }, choices);
  const menus = {
    SoC: menu("soc", socs),
    Kernel: menu("kernel", [["", "The op’s own"], ...kernels]),
    Use: menu("use", [["", "best"], "measured", "predicted", "default"]),
  };

  /** Null while the text is no JSON object. */
  function fields() {
    try {
      const value = parse(text.value);
      return value?.constructor === Object ? value : null;
    } catch {
      return null;
    }
  }
  /** The text stays, unless it was meant for the op before. */
  function changeOp() {
    const given = fields();
    const known = (name) => byName.get(name).fields.filter((field) => Object.hasOwn(given, field)).length;
    const isUnwritten = ["", example(lastOp)].includes(text.value.trim());
    const isForLastOp = given && (given.op === lastOp || known(lastOp) > known(op.value));
    write(isUnwritten || isForLastOp ? example(op.value) : text.value);
  }
  function set(name, value) {
    if (fields()) write(pretty({ ...fields(), [name]: value }));
  }
  function write(request) {
    text.value = request;
    changed(false);
  }
  function changed(typed) {
    if (typed && byName.has(fields()?.op)) op.value = fields().op; // a line of a workload file names its own
    lastOp = op.value;
    showFields();
    onChange(typed);
  }
  function showFields() {
    const given = fields();
    for (const menu of Object.values(menus)) {
      menu.disabled = !given;
      if (!given) continue;
      const wanted = String(given[menu.name]).toLowerCase();
      menu.value = [...menu.options].find((option) => option.value.toLowerCase() === wanted)?.value ?? "";
    }
  }

  showFields();
  const controls = Object.entries({ Op: op, ...menus }).map(([label, control]) => field(label, control));
  return {
    node: [h("div.fields.pairs", null, controls), field("Body", text)],
    read: () => ({ op: op.value, request: text.value }),
    editKnobs(knobs) {
      set("knobs", knobs);
      text.focus();
    },
  };
}
