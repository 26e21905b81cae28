// Results, a page at a time. The service filters and sorts, so their number costs the browser nothing.

import { get } from "../api.js";
import { h } from "../dom.js";
import { sourceBadge, speedup, time } from "../figures.js";
import { count } from "../format.js";
import { region } from "../region.js";
import { pageOf, pager, table, twoLines } from "../table.js";
import { remember } from "../urls.js";
import { badge } from "../widgets.js";
import { nameOf, outline } from "./naming.js";
import { isProfiled, PROFILED_COLUMNS } from "./profile.js";
import { hasStock, STOCK_SAVING, STOCK_TIME } from "./stock.js";

const PAGE_SIZE = 50;
const timeColumn = (title, key) => ({
  title,
  sort: key,
  numeric: true,
  minor: true,
  cell: (row) => time(row[key], row.source),
});
const WORKLOAD_COLUMNS = [
  { title: "Workload", sort: "name", cell: name },
  { title: "Op", sort: "op", minor: true, cell: (row) => twoLines(h("span.name", null, row.op), row.kernel) },
  { title: "Times", minor: true, cell: kind },
  { title: "Calls", sort: "count", numeric: true, minor: true, cell: (row) => count(row.count) },
  { title: "Trials", sort: "trials", numeric: true, minor: true, cell: (row) => row.trials },
];
const GAIN_COLUMNS = [
  timeColumn("Default", "default_us"),
  timeColumn("Tuned", "best_us"),
  {
    title: "Speed-up",
    sort: "speedup",
    numeric: true,
    cell: (row) => gain(row, speedup(row.speedup, row.source)),
  },
  {
    title: "Saved",
    sort: "saved_us",
    numeric: true,
    cell: (row) => gain(row, time(row.saved_us, row.source)),
  },
];
// A phone has room for one saving.
const WITH_STOCK = [
  STOCK_TIME,
  ...GAIN_COLUMNS.with(-1, { ...GAIN_COLUMNS.at(-1), minor: true }),
  STOCK_SAVING,
];

/** The view's query holds the filters, `sort`, `descending` and `page`; `fixed` adds filters that it cannot change. */
export function resultList({ query, signal: pageSignal }, fixed, whenEmpty) {
  const { node, refresh } = region(pageSignal, async (signal) => {
    const { sort, descending } = query;
    const page = pageOf(query);
    const filters = { ...filtersOf(query), ...fixed };
    const range = { sort, descending, limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE };
    const { items, total } = await get("results", { ...filters, ...range }, signal);
    if (!total) return whenEmpty();
    const columns = [
      ...WORKLOAD_COLUMNS,
      ...(items.some(hasStock) ? WITH_STOCK : GAIN_COLUMNS),
      ...(items.some(isProfiled) ? PROFILED_COLUMNS : []),
    ];
    return [
      table(columns, items, { sort, descending: descending === "true", onSort }),
      pager(page, PAGE_SIZE, total, turn),
    ];
  });

  function change(changes, typed) {
    remember(Object.assign(query, { page: null }, changes), typed);
    return refresh();
  }
  async function turn(page) {
    await change({ page });
    if (node.getBoundingClientRect().top < 0) node.scrollIntoView();
  }
  function onSort(sort) {
    const descending = sort === query.sort ? query.descending !== "true" : !["name", "op"].includes(sort);
    change({ sort, descending: descending && "true" });
  }
  return { node, refresh, change };
}

export function filtersOf({ sweep, op, kernel, soc, source, name, outcome }) {
  return { sweep, op, kernel, soc, source, name, outcome };
}

function name(row) {
  const link = h(
    "a.name",
    { href: `#/results/${row.id}`, title: row.request && outline(row.request) },
    nameOf(row),
  );
  if (row.error) return twoLines(link, h("span.error", null, row.error));
  const marks = [
    row.revoked && badge("Revoked", "bad"),
    row.outdated && badge("Outdated"),
    row.replaced && badge("Replaced"),
    row.default_us === null && badge("Default failed", "bad"),
  ];
  return twoLines([link, marks.map((mark) => mark && [" ", mark])], `${row.soc} · ${row.cache}`);
}

function kind({ error, source }) {
  return error ? badge("Error", "bad") : sourceBadge(source);
}

function gain({ saved_us, revoked, outdated }, figure) {
  return h(saved_us > 0 && !revoked && !outdated ? "strong" : "span.quiet", null, figure);
}
