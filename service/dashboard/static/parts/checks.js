// What the checks said of a workload's tilings: its bars, and the warnings that its default has too.

import { post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { table, twoLines } from "../table.js";
import { badge, card } from "../widgets.js";
import { knobText } from "./knobs.js";

export const DROPPED = {
  pruned: "Stopped early",
  rejected: "Rejected",
  wrong: "Wrong output",
  failed: "Failed",
  crashed: "Crashed",
  timed_out: "Timed out",
  revoked: "Revoked",
};
export const VERIFIED = {
  program: "passed the core program’s check",
  cpu: "ran right on the CPU",
  npu: "ran right on an NPU",
};

/** With the lines of the kernel's source that it names. */
export function finding(text, result) {
  return [h("span.name", null, text), sourceLines(text, result)];
}

export function sourceLines(text, { source_lines }) {
  const quoted = ({ file, line, code }) =>
    h("pre.command", null, h("span.quiet", null, `${file}:${line}  `), h("code", null, code));
  return Object.hasOwn(source_lines, text) && source_lines[text].map(quoted);
}

export function barsCard(result, onLifted) {
  const { bars } = result;
  const lift = (bar) => h("button", { onclick: async () => (await askToLift(bar)) && onLifted() }, "Lift");
  const columns = [
    {
      title: "Bar",
      minor: true,
      cell: (bar) => twoLines(h("code", null, bar.id), moment(Date.parse(bar.barred_at) / 1000)),
    },
    {
      title: "Cause",
      cell: (bar) => twoLines(badge(DROPPED[bar.cause], "bad"), finding(bar.reason, result)),
    },
    { title: "Knobs", cell: (bar) => h("code.second.name", null, knobText(bar.knobs)) },
    { title: "Action", cell: lift },
  ];
  const hint = "Not served for this workload, in any cache state or CANN version";
  return bars.length > 0 && card("Barred tilings", { hint }, table(columns, bars));
}

export function warningsCard(result) {
  const { warnings } = result;
  function cell({ text, file, line }) {
    const place = [file, line].filter(Boolean).join(":");
    return [h("div.name", null, text), sourceLines(place, result) || h("code.second.name", null, place)];
  }
  const hint = "The default has these too, so they rule out no candidate";
  return warnings.length > 0 && card("Warnings", { hint }, table([{ title: "Finding", cell }], warnings));
}

function askToLift({ id }) {
  return ask({
    title: "Lift this bar?",
    content: h("p", null, "Its tiling may be served and timed again. Do so only once the cause is gone."),
    verb: "Lift",
    danger: true,
    act: () => post(`bars/${id}/lift`),
  });
}
