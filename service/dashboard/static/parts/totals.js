// What the speed-ups of `GET /overview` add up to. Estimates and measurements are never added together.

import { h } from "../dom.js";
import { look, sourceBadge, speedup, time } from "../figures.js";
import { count, percent } from "../format.js";
import { stat } from "../widgets.js";
import { stockTotals } from "./stock.js";

export function totals(summaries) {
  const bySource = Object.groupBy(summaries, (summary) => summary.source);
  const strips = ["measured", "simulated"].map(
    (source) => bySource[source] && strip(bySource[source], source),
  );
  return [stockTotals(summaries), strips];
}

function strip(summaries, source) {
  const sum = (valueOf) => summaries.reduce((total, summary) => total + valueOf(summary), 0);
  const workloads = sum((summary) => summary.workloads);
  const mean = Math.exp(sum((summary) => summary.workloads * Math.log(summary.speedup)) / workloads);
  const best = Math.max(...summaries.map((summary) => summary.best_speedup));
  const saved = sum((summary) => summary.saved_us);
  const share = percent(saved / sum((summary) => summary.default_us));
  return h(
    "dl.stats",
    { ariaLabel: `${look(source).word} totals` },
    stat(
      ["Workloads ", sourceBadge(source)],
      count(workloads),
      `${count(sum(({ gains }) => gains))} with a gain`,
    ),
    stat("Mean speed-up", speedup(mean, source), "geometric, over all workloads"),
    stat("Best speed-up", speedup(best, source), "against the kernel’s default"),
    stat("Time saved", time(saved, source), `${look(source).sign}${share}, weighted by calls`),
  );
}
