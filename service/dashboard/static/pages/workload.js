import { get, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { sourceBadge, speedup, time } from "../figures.js";
import { counted, moment } from "../format.js";
import { pretty } from "../json.js";
import { comparisonCard } from "../parts/comparison.js";
import { profiledStat } from "../parts/profile.js";
import { nameOf } from "../parts/result-list.js";
import { trialCards } from "../parts/trials.js";
import { region } from "../region.js";
import { card, facts, failure, heading, notice, stat } from "../widgets.js";

export function workloadPage({ id, signal }) {
  const { node, refresh } = region(signal, async (signal) => {
    const result = await get(`results/${id}`, {}, signal);
    const subtitle = [result.op, result.kernel, result.soc, `${result.cache} cache`]
      .filter(Boolean)
      .join(" · ");
    if (result.error)
      return [heading(nameOf(result), subtitle), failure(new Error(result.error)), recordCard(result)];

    const revoke = h("button", { onclick: async () => (await askToRevoke(id)) && refresh() }, "Revoke");
    const [charts, tables] = trialCards(result);
    return [
      heading(nameOf(result), subtitle, !result.revoked && revoke),
      result.revoked && notice("This result is revoked: it is no longer served, and stays only as a record."),
      figures(result),
      charts,
      h("div.columns", null, await comparisonCard(result, signal), recordCard(result)),
      tables,
    ];
  });
  return node;
}

function figures({ source, count, trials, ...result }) {
  return h(
    "dl.stats",
    null,
    stat(["Default ", sourceBadge(source)], time(result.default_us, source), "for one call"),
    stat("Tuned", time(result.best_us, source), `after ${counted(trials, "trial")}`),
    stat("Speed-up", speedup(result.speedup, source), "against the kernel’s default"),
    stat("Time saved", time(result.saved_us, source), `over ${counted(count, "call")}`),
    profiledStat(result),
  );
}

function recordCard({ sweep, finished_at, setup, workload }) {
  const { name, count, op, kernel, soc, ...request } = workload ?? {};
  return card(
    "Request and set-up",
    {},
    facts({
      Sweep: sweep ? h("a", { href: `#/sweeps/${sweep}` }, sweep) : "Imported",
      Finished: moment(finished_at),
      "Kernel version": setup?.kernel_version,
      "Timing model": setup?.model_version,
      CANN: setup?.cann_version,
      Driver: setup?.driver_version,
      Binary: setup?.binary_hash,
    }),
    workload && h("pre", null, pretty(request)),
  );
}

function askToRevoke(id) {
  return ask({
    title: "Revoke this result?",
    content: h(
      "p",
      null,
      "It is no longer served, and no later sweep can bring its winners back. The record stays.",
    ),
    verb: "Revoke",
    danger: true,
    act: () => post(`results/${id}/revoke`),
  });
}
