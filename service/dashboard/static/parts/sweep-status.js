// How far sweeps have come.

import { h } from "../dom.js";
import { count, counted, duration, moment } from "../format.js";
import { table, twoLines } from "../table.js";
import { badge } from "../widgets.js";

const STATUSES = {
  queued: ["Queued", "neutral"],
  running: ["Running", "busy"],
  done: ["Done", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "neutral"],
};

const COLUMNS = [
  {
    title: "Sweep",
    cell: (sweep) =>
      twoLines(
        h("a.name", { href: `#/sweeps/${sweep.id}` }, titleOf(sweep)),
        h("span.name", null, setting(sweep)),
      ),
  },
  { title: "Status", cell: (sweep) => twoLines(statusBadge(sweep), sweep.note && "no worker for it") },
  { title: "Progress", cell: (sweep) => twoLines(progressBar(sweep), progressText(sweep)) },
];

export function sweepTable(sweeps) {
  return table(COLUMNS, sweeps);
}

export function titleOf({ name, total }) {
  return name || `Sweep of ${counted(total, "workload")}`;
}

export function setting({ soc, device, cache, kernel, trials, seconds, stock, created_at }) {
  const settings = [
    soc,
    device === "sim" ? "Simulator" : "NPU",
    cache,
    kernel && `kernel ${kernel}`,
    trials && counted(trials, "trial"),
    seconds && duration(seconds * 1e6),
    stock && "against stock",
    moment(created_at),
  ];
  return settings.filter(Boolean).join(" · ");
}

export function statusBadge({ status, errors, total }) {
  if (status !== "done" || !errors) return badge(...STATUSES[status]);
  return 2 * errors > total ? badge("Mostly failed", "bad") : badge("Partly done", "warning");
}

export function progressBar({ done, errors, total }) {
  const part = (selector, amount) => h(selector, { style: { width: `${(100 * amount) / (total || 1)}%` } });
  return h(
    "div.progress",
    { role: "progressbar", ariaLabel: "Workloads done", ariaValueMax: total, ariaValueNow: done },
    part("span", done - errors),
    part("span.bad", errors),
  );
}

export function progressText({ done, total, errors }) {
  return `${count(done)} of ${count(total)}${errors ? `, ${counted(errors, "error")}` : ""}`;
}
