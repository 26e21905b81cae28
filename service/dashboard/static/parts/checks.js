// What the checks said of a workload's tilings: its bars, and the warnings that its default has too.

import { post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { table, twoLines } from "../table.js";
import { badge, card } from "../widgets.js";
import { DROPPED, knobText } from "./trials.js";

export const VERIFIED = {
  program: "passed the core program’s check",
  cpu: "ran right on the CPU",
  npu: "ran right on an NPU",
};

export function barsCard({ bars }, onLifted) {
  const lift = (bar) => h("button", { onclick: async () => (await askToLift(bar)) && onLifted() }, "Lift");
  const columns = [
    {
      title: "Bar",
      cell: (bar) => twoLines(h("code", null, bar.id), moment(Date.parse(bar.barred_at) / 1000)),
    },
    {
      title: "Cause",
      cell: (bar) => twoLines(badge(DROPPED[bar.cause] ?? "Revoked", "bad"), h("span.name", null, bar.reason)),
    },
    { title: "Knobs", minor: true, cell: (bar) => h("code.second", null, knobText(bar.knobs)) },
    { title: "Action", cell: lift },
  ];
  const hint = "Not served for this workload, in any cache state or CANN version";
  return bars.length > 0 && card("Barred tilings", { hint }, table(columns, bars));
}

export function warningsCard({ warnings }) {
  const columns = [
    { title: "Finding", cell: ({ text }) => h("span.name", null, text) },
    {
      title: "Place",
      cell: ({ file, line }) => h("code.second", null, [file, line].filter(Boolean).join(":")),
    },
  ];
  const hint = "The default has these too, so they rule out no candidate";
  return warnings.length > 0 && card("Warnings", { hint }, table(columns, warnings));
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
