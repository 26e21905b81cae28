import { get } from "../api.js";
import { h } from "../dom.js";
import { sourceBadge, speedup, time } from "../figures.js";
import { counted, moment } from "../format.js";
import { pretty } from "../json.js";
import { barsCard, sourceLines, VERIFIED, warningsCard } from "../parts/checks.js";
import { comparisonCard } from "../parts/comparison.js";
import { importanceCard } from "../parts/knobs.js";
import { nameOf } from "../parts/naming.js";
import { profiledFigures } from "../parts/profile.js";
import { askToRevoke, sharedCard } from "../parts/sharing.js";
import { stockFigures } from "../parts/stock.js";
import { trialCharts } from "../parts/trial-charts.js";
import { trialsCard } from "../parts/trials.js";
import { region } from "../region.js";
import { card, facts, failure, form, heading, notice, stat } from "../widgets.js";

export function workloadPage({ id, signal }) {
  const { node, refresh } = region(signal, async (signal) => {
    const result = await get(`results/${id}`, {}, signal);
    const subtitle = [result.op, result.kernel, result.soc, `${result.cache} cache`]
      .filter(Boolean)
      .join(" · ");
    const bars = barsCard(result, () => refresh());
    if (result.error) {
      const cause = [failure(new Error(result.error)), sourceLines(result.error, result)];
      return [heading(nameOf(result), subtitle), cause, bars, recordCard(result)];
    }
    const revoke = form(
      async () => (await askToRevoke(result, signal)) && refresh(),
      null,
      h("button", null, "Revoke"),
    );
    const [comparison, shared] = await Promise.all([
      comparisonCard(result, signal),
      sharedCard(result, signal),
    ]);
    return [
      heading(nameOf(result), subtitle, !result.revoked && revoke),
      notices(result),
      figures(result),
      stockFigures(result),
      profiledFigures(result),
      bars,
      warningsCard(result),
      trialCharts(result),
      pair(comparison, importanceCard(result)),
      pair(recordCard(result), shared),
      trialsCard(result),
    ];
  });
  return node;
}

function pair(first, second) {
  return second ? h("div.columns", null, first, second) : first;
}

function notices({ revoked, outdated, replaced, default_us }) {
  return [
    revoked && "This result is revoked: it is no longer served, and stays only as a record.",
    outdated && "This result is outdated: its kernel or timing model has changed. Sweep it again.",
    replaced && "This result is replaced: another one counts for this workload.",
    default_us === null && "The default tiling failed, so there is no speed-up to give.",
  ].map((text) => text && notice(text));
}

function figures({ source, count, trials, ...result }) {
  return h(
    "dl.stats",
    null,
    stat(["Default ", sourceBadge(source)], time(result.default_us, source), "for one call"),
    stat("Tuned", time(result.best_us, source), `after ${counted(trials, "trial")}`),
    stat("Speed-up", speedup(result.speedup, source), "against the kernel’s default"),
    stat("Time saved", time(result.saved_us, source), `over ${counted(count, "call")}`),
  );
}

function recordCard({ sweep, finished_at, setup, request, ...checks }) {
  const { finalists, default_verified, default_is_reference } = checks;
  const verified = VERIFIED[finalists[0]?.verified ?? default_verified];
  const { name, count, op, kernel, soc, ...fields } = request ?? {};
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
      Checked: verified && `The best tiling ${verified}`,
      Reference: default_is_reference ? "None: the default’s output was taken for right" : null,
    }),
    request && h("pre", null, pretty(fields)),
  );
}
