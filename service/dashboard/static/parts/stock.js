// Our tilings against the stock call: the kernel that PyTorch runs anyway. Only an NPU times it.

import { h } from "../dom.js";
import { sourceBadge, speedup, time } from "../figures.js";
import { count, counted, percent } from "../format.js";
import { twoLines } from "../table.js";
import { notice, stat } from "../widgets.js";

export const hasStock = (result) => result.stock_us != null;

export const STOCK_TIME = {
  title: "Stock",
  sort: "stock_us",
  numeric: true,
  minor: true,
  cell: (row) => time(row.stock_us, row.source),
};
export const STOCK_SAVING = {
  title: "Over stock",
  sort: "saved_over_stock_us",
  numeric: true,
  cell: (row) =>
    twoLines(
      h(row.beats_stock ? "strong" : "span.quiet", null, time(row.saved_over_stock_us, row.source)),
      hasStock(row) && speedup(row.stock_speedup, row.source),
    ),
};

export function stockFigures(result) {
  const { source, stock_us, stock_speedup, beats_stock, stock_note } = result;
  if (!hasStock(result)) return stock_note && notice(`The stock call was not timed: ${stock_note}`);
  const versions = [...new Set(result.stock.map((stock) => stock.torch_npu_version))].join(", ");
  const loss = stock_speedup > 1 ? "the gain is within the noise" : "no tiling is faster";
  return h(
    "dl.stats",
    { ariaLabel: "Against stock" },
    stat(
      ["Stock ", sourceBadge(source)],
      time(stock_us, source),
      `PyTorch’s own call, in torch_npu ${versions}`,
    ),
    stat("Beats stock", beats_stock ? "Yes" : "No", beats_stock ? "beyond the noise" : loss),
    stat("Against stock", speedup(stock_speedup, source), "the tuned tiling’s speed-up"),
    stat(
      "Saved over stock",
      time(result.saved_over_stock_us, source),
      `over ${counted(result.count, "call")}`,
    ),
  );
}

export function stockTotals(summaries) {
  const sum = (name) => summaries.reduce((total, summary) => total + summary[name], 0);
  if (!sum("stock_workloads")) return null;
  const saved = sum("saved_over_stock_us");
  return h(
    "dl.stats",
    { ariaLabel: "Totals against stock" },
    stat(
      ["Against stock ", sourceBadge("measured")],
      count(sum("stock_workloads")),
      "workloads timed in PyTorch too",
    ),
    stat("Beat stock", count(sum("stock_wins")), "beyond the noise"),
    stat("Stock time", time(sum("stock_us"), "measured"), "over all their calls"),
    stat(
      "Saved over stock",
      time(saved, "measured"),
      `${percent(saved / sum("stock_us"))}, weighted by calls`,
    ),
  );
}
