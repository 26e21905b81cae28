// What a sweep's profile says. Its times are neither ours nor estimates, so each is labelled as profiled.

import { h } from "../dom.js";
import { count, counted, duration, percent } from "../format.js";
import { table, twoLines } from "../table.js";
import { card, notice, stat } from "../widgets.js";

const blocks = (amount) => amount != null && counted(amount, "block");

export const isProfiled = (result) => result.profiled_us != null;

export const PROFILED_COLUMNS = [
  {
    title: "Profiled",
    numeric: true,
    cell: (row) => isProfiled(row) && twoLines(duration(row.profiled_us), blocks(row.profiled_blocks)),
  },
  {
    title: "Blocks",
    numeric: true,
    minor: true,
    cell: (row) =>
      row.best_blocks != null && twoLines(`${row.best_blocks} tuned`, `${row.default_blocks ?? "–"} default`),
  },
];

export function profiledFigures(result) {
  if (!isProfiled(result)) return null;
  return h(
    "dl.stats",
    null,
    stat("Profiled time", duration(result.profiled_us), "the median of its calls"),
    stat("Profiled blocks", result.profiled_blocks ?? "–"),
    stat("Default blocks", result.default_blocks ?? "–"),
    stat("Tuned blocks", result.best_blocks ?? "–"),
  );
}

export function profileCard({ profile }) {
  if (!profile) return null;
  const share = (microseconds) => percent(microseconds / (profile.total_us || 1));
  const columns = [
    { title: "Operator type", cell: (row) => twoLines(h("span.name", null, row.op_type), row.engine) },
    { title: "Calls", numeric: true, minor: true, cell: (row) => count(row.calls) },
    { title: "Profiled time", numeric: true, cell: (row) => duration(row.total_us) },
    { title: "Share", numeric: true, cell: (row) => share(row.total_us) },
  ];
  const shown = profile.other_kernels.length;
  const hint = [
    `This sweep covers ${share(profile.workloads_us)} of the ${duration(profile.total_us)} that were profiled.`,
    shown < profile.other_count && `These are the longest ${shown} of ${count(profile.other_count)}.`,
    shown > 0 && "To tune one, load its project.",
  ];
  return card(
    "Other kernels in the profile",
    { hint: hint.filter(Boolean).join(" ") },
    h(
      "div.stack",
      null,
      profile.notes.map((note) => notice(note)),
      shown > 0 && table(columns, profile.other_kernels),
    ),
  );
}
