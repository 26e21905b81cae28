import { events, get, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { exportButton } from "../parts/export.js";
import { profileCard } from "../parts/profile.js";
import { resultList } from "../parts/result-list.js";
import { progressBar, progressText, setting, statusBadge } from "../parts/sweep-status.js";
import { totals } from "../parts/totals.js";
import { pause, region, replace } from "../region.js";
import { withQuery } from "../urls.js";
import { card, empty, heading, notice } from "../widgets.js";

const RETRY_SECONDS = 2;
const RESULT_SECONDS = 1; // between two looks at the results of a running sweep

export async function sweepPage(view) {
  const { id, signal } = view;
  let sweep = await get(`sweeps/${id}`, {}, signal);
  const progress = h("section.card.stack", { ariaLabel: "Progress" });
  const cancel = h("button", { onclick: () => askToCancel(id) }, "Cancel sweep");
  const sums = region(signal, async (signal) =>
    totals((await get("overview", { sweep: id }, signal)).speedups),
  );
  const results = resultList(view, { sweep: id }, () =>
    empty("No results", sweep.total ? "Each appears as its workload is done." : "The notes below say why."),
  );

  function show(problem = sweep.note) {
    cancel.hidden = Boolean(sweep.finished_at);
    const line = h("p.spread", { role: "status" }, statusBadge(sweep), h("span", null, progressText(sweep)));
    replace(progress, [line, progressBar(sweep), problem && notice(problem)]);
  }
  async function followEvents() {
    do {
      try {
        for await (sweep of events(`sweeps/${id}/events`, signal)) show();
      } catch {
        show("The connection to the service is lost. Trying again…");
      }
    } while (!sweep.finished_at && (await pause(RETRY_SECONDS, signal)));
  }
  async function followResults() {
    let shown = sweep;
    while (!shown.finished_at && (await pause(RESULT_SECONDS, signal))) {
      if (shown === sweep) continue;
      shown = sweep;
      await Promise.all([sums.refresh(), results.refresh()]);
    }
  }

  show();
  if (!sweep.finished_at) Promise.all([followEvents(), followResults()]);
  return [
    heading(
      `Sweep for ${sweep.soc}`,
      `${setting(sweep)} · ${id}`,
      cancel,
      exportButton(() => ({ sweep: id })),
    ),
    progress,
    sums.node,
    card(
      "Results",
      { aside: h("a", { href: withQuery("#/results", { sweep: id }) }, "Filter these") },
      results.node,
    ),
    profileCard(sweep),
  ];
}

function askToCancel(id) {
  return ask({
    title: "Cancel this sweep?",
    content: h("p", null, "Its finished results stay, and are still served."),
    verb: "Cancel sweep",
    dismissal: "Keep it running",
    danger: true,
    act: () => post(`sweeps/${id}/cancel`),
  });
}
