import { get, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { exportButton } from "../parts/export.js";
import { profileCard } from "../parts/profile.js";
import { resultList } from "../parts/result-list.js";
import { progressBar, progressText, setting, statusBadge, titleOf } from "../parts/sweep-status.js";
import { totals } from "../parts/totals.js";
import { pause, region, replace } from "../region.js";
import { withQuery } from "../urls.js";
import { card, empty, heading, notice } from "../widgets.js";

// Not the stream of events: a browser has six connections to a host, and each tab's stream would hold one.
const POLL_SECONDS = 1;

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
    const errors = h(
      "a",
      { href: withQuery("#/results", { sweep: id, outcome: "error" }) },
      progressText(sweep),
    );
    const counts = sweep.errors ? errors : h("span", null, progressText(sweep));
    const line = h("p.spread", { role: "status" }, statusBadge(sweep), counts);
    replace(progress, [line, progressBar(sweep), problem && notice(problem)]);
  }
  async function follow() {
    while (!sweep.finished_at && (await pause(POLL_SECONDS, signal))) {
      const { done } = sweep;
      try {
        sweep = await get(`sweeps/${id}`, {}, signal);
        show();
      } catch (error) {
        show(`${error.message} Trying again…`);
      }
      if (sweep.done !== done) await Promise.all([sums.refresh(), results.refresh()]);
    }
  }

  show();
  follow();
  return [
    heading(
      titleOf(sweep),
      `${setting(sweep)} · ${id}`,
      cancel,
      exportButton(() => ({ sweep: id }), sweep.cache),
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
