// The trials of one workload, and what became of each.

import { h } from "../dom.js";
import { time } from "../figures.js";
import { bytes, count, counted } from "../format.js";
import { table, twoLines } from "../table.js";
import { badge, card, empty, notice } from "../widgets.js";
import { DROPPED, finding } from "./checks.js";
import { knobText } from "./knobs.js";

const DOUBT = "it was faster than what is served, but not beyond doubt";
export const BEYOND_DOUBT = {
  simulated:
    "An estimated gain is beyond doubt if it is at least 20%, which is about the timing model’s error, and remains whichever of the model’s guesses is off.",
  measured:
    "A measured gain is beyond doubt if it is larger than the noise when both tilings are timed again, in turns.",
};

export function trialsCard(result) {
  const { trial_list: trials, source } = result;
  if (!trials.length) {
    return card("Trials", {}, empty("No trials are stored", "An imported result comes without them."));
  }
  const [number, blocks, tile, took] = [
    { title: "Trial", numeric: true, cell: (trial) => trial.number },
    { title: "blockDim", numeric: true, minor: true, cell: (trial) => count(trial.block_dim) },
    { title: "Tile", numeric: true, minor: true, cell: (trial) => tileText(trial) ?? "–" },
    { title: "Time", numeric: true, cell: (trial) => time(trial.time_us, source) },
  ];
  const knobs = (trial) => h("code.second.name", null, knobText(trial.knobs));
  const outcome = {
    title: "Outcome and knobs",
    cell: (trial) => twoLines(outcomeBadge(trial, result), knobs(trial)),
  };
  const reason = { title: "Reason", cell: (trial) => finding(reasonOf(trial, result), result) };
  const dropped = trials.filter((trial) => reasonOf(trial, result));
  const pruned = result.trials - trials.length;
  return card(
    "Dropped candidates",
    { hint: `Those that could not win, and why. ${BEYOND_DOUBT[source]}` },
    pruned > 0 && notice(`Pruning has removed ${counted(pruned, "trial")}, so only the rest are shown.`),
    dropped.length
      ? h("div.folding", null, table([number, outcome, reason], dropped))
      : empty("None was dropped", "Every stored trial passed its checks."),
    h(
      "details",
      null,
      h("summary", null, `All ${counted(trials.length, "trial")}`),
      table([number, outcome, took, blocks, ...(trials.some(tileText) ? [tile] : [])], trials),
    ),
  );
}

/** Only a built-in kernel tells its tiles. */
export function tileText({ tile_bytes }) {
  return tile_bytes ? bytes(tile_bytes) : null;
}

/** By its knobs, since a default that failed is tried again under another number. */
export function roleOf(trial, { trial_list: [first], finalists, best_us }) {
  const winner = finalists.find(({ time_us }) => time_us === best_us);
  if (first.number === 0 && hasKnobsOf(trial, first)) return "Default";
  return winner && hasKnobsOf(trial, winner) ? "Winner" : "Other";
}

function hasKnobsOf(trial, other) {
  return knobText(trial.knobs) === knobText(other.knobs);
}

function barOn(trial, { bars }) {
  return bars.find((bar) => bar.digest === trial.digest || hasKnobsOf(trial, bar));
}

/** Why it could not win, if it did not merely lose. */
function reasonOf(trial, result) {
  if (trial.status !== "ok") return trial.reason ?? DROPPED[trial.status];
  const bar = barOn(trial, result);
  if (bar) return `bar ${bar.id} keeps it from being served`;
  const hasWon = result.finalists.some((finalist) => hasKnobsOf(trial, finalist));
  return trial.time_us < result.best_us && !hasWon && roleOf(trial, result) === "Other" && DOUBT;
}

function outcomeBadge(trial, result) {
  const fault = trial.status === "ok" ? barOn(trial, result)?.cause : trial.status;
  if (fault) return badge(DROPPED[fault], fault === "pruned" ? "neutral" : "bad");
  if (reasonOf(trial, result)) return badge("In doubt");
  const role = roleOf(trial, result);
  return role === "Other"
    ? h("span.second", null, trial.time_us < result.best_us ? "Not served" : "No faster")
    : badge(role, role === "Winner" ? "good" : "neutral");
}
