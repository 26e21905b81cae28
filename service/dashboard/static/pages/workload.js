import { get, post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { sourceBadge, speedup, time } from "../figures.js";
import { counted, moment } from "../format.js";
import { pretty } from "../json.js";
import { barsCard, VERIFIED, warningsCard } from "../parts/checks.js";
import { comparisonCard } from "../parts/comparison.js";
import { profiledFigures } from "../parts/profile.js";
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
    const bars = barsCard(result, () => refresh());
    if (result.error)
      return [heading(nameOf(result), subtitle), failure(new Error(result.error)), bars, recordCard(result)];

    const revoke = h("button", { onclick: async () => (await askToRevoke(id)) && refresh() }, "Revoke");
    const [charts, tables] = trialCards(result);
    return [
      heading(nameOf(result), subtitle, !result.revoked && revoke),
      notices(result),
      figures(result),
      profiledFigures(result),
      bars,
      warningsCard(result),
      charts,
      h("div.columns", null, await comparisonCard(result, signal), recordCard(result)),
      tables,
    ];
  });
  return node;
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

function recordCard({ sweep, finished_at, setup, workload, ...checks }) {
  const { finalists, default_verified, default_is_reference } = checks;
  const verified = VERIFIED[finalists[0]?.verified ?? default_verified];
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
      Checked: verified && `The best tiling ${verified}`,
      Reference: default_is_reference ? "None: the default’s output was taken for right" : null,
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
