// Workloads of one shape share a result, so what is done to one is done to the others.

import { get, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, counted } from "../format.js";
import { table, twoLines } from "../table.js";
import { card } from "../widgets.js";
import { nameOf, outline } from "./naming.js";

const MOST_SHOWN = 20;
const MOST_A_PAGE = 1000;

export async function sharedCard({ id }, signal) {
  const { items, total } = await get("results", { shared_with: id, limit: MOST_SHOWN }, signal);
  const link = (row) => h("a.name", { href: `#/results/${row.id}` }, nameOf(row));
  const columns = [
    { title: "Workload", cell: (row) => twoLines(link(row), row.name && outline(row.request)) },
    { title: "Calls", numeric: true, cell: (row) => count(row.count) },
  ];
  const hint = [
    `Workloads that differ only in offsets and scalars are tuned once. This one shares its trials with ${counted(total, "other")}.`,
    total > items.length && `These are the first ${items.length}.`,
  ];
  return total > 0 && card("Shared result", { hint: hint.filter(Boolean).join(" ") }, table(columns, items));
}

export async function askToRevoke({ id }, signal) {
  const names = new Set(); // each sweep of a workload has a row for it
  for (let offset = 0, total = 1; offset < total; offset += MOST_A_PAGE) {
    const page = await get("results", { revoked_with: id, limit: MOST_A_PAGE, offset }, signal);
    for (const row of page.items) names.add(nameOf(row));
    total = page.total;
  }
  const affected = [...names].map((name) => h("li.name", null, name));
  return ask({
    title: "Revoke this result?",
    content: [
      h("p", null, "These workloads lose it, and so does every request of their shape:"),
      h("ul", null, affected),
      h(
        "p",
        null,
        "No later sweep can bring its winners back, until their bars are lifted. The record stays.",
      ),
    ],
    verb: "Revoke",
    danger: true,
    act: () => post(`results/${id}/revoke`),
  });
}
