// What a kernel's knobs mean, and which of them matter.

import { h } from "../dom.js";
import { bar, sourceBadge } from "../figures.js";
import { percent } from "../format.js";
import { inline } from "../json.js";
import { table, twoLines } from "../table.js";
import { card } from "../widgets.js";

export const WHAT_KNOBS_ARE = "A knob is a setting that changes a tiling’s speed, but not its output.";

export function knobText(knobs) {
  return Object.keys(knobs)
    .sort()
    .map((name) => `${name}=${inline(knobs[name])}`)
    .join(" ");
}

export function importanceCard({ knobs, source }) {
  const columns = [
    { title: "Knob", cell: ({ name, description }) => twoLines(h("code.name", null, name), description) },
    { title: "Values tried", numeric: true, minor: true, cell: ({ values }) => values },
    {
      title: "Importance",
      numeric: true,
      cell: ({ importance }) => (importance === null ? "–" : [percent(importance), bar(importance, source)]),
    },
  ];
  const how = knobs.some(({ importance }) => importance !== null)
    ? "Its importance is how much its value sets the faster half of the trials apart."
    : "The trials are too few, or too alike, to tell which matter.";
  const header = { hint: `${WHAT_KNOBS_ARE} ${how}`, aside: sourceBadge(source) };
  return knobs.length > 0 && card("Which knobs matter", header, table(columns, knobs));
}
