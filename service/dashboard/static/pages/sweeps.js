import { get } from "../api.js";
import { h } from "../dom.js";
import { choices } from "../parts/choices.js";
import { firstSweepAdvice, sweepForm } from "../parts/sweep-form.js";
import { sweepTable } from "../parts/sweep-status.js";
import { polled } from "../region.js";
import { pageOf, pager } from "../table.js";
import { remember } from "../urls.js";
import { card, empty, heading } from "../widgets.js";

const PAGE_SIZE = 10;

export async function sweepsPage({ query, signal }) {
  const form = sweepForm(await choices(signal), signal);
  const list = polled(signal, 2, async (signal) => {
    const page = pageOf(query);
    const { items, total } = await get(
      "sweeps",
      { limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE },
      signal,
    );
    if (!total) return empty("No sweeps yet", firstSweepAdvice());
    return [sweepTable(items), pager(page, PAGE_SIZE, total, turn)];
  });
  function turn(page) {
    remember(Object.assign(query, { page }));
    list.refresh();
  }
  return [
    heading("Sweeps", "A sweep tunes each workload of a file, and its winners are served from then on."),
    h(
      "div.columns.sidebar",
      null,
      card("New sweep", { hint: "A JSON object for each workload, or a profile" }, form),
      card("All sweeps", { hint: "Newest first" }, list.node),
    ),
  ];
}
