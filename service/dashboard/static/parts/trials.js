// The trials of one workload, as charts and tables.

import { axis, chart, colour, wholeTicks } from "../chart.js";
import { h } from "../dom.js";
import { look, time } from "../figures.js";
import { bytes, count, counted, duration } from "../format.js";
import { inline } from "../json.js";
import { table } from "../table.js";
import { badge, card, empty, notice } from "../widgets.js";

const HEIGHT = 290;
export const DROPPED = {
  pruned: "Stopped early",
  rejected: "Rejected",
  wrong: "Wrong output",
  failed: "Failed",
  crashed: "Crashed",
  timed_out: "Timed out",
};
const DOUBT = "it was faster than what is served, but not beyond doubt";
// Time against one property of a trial.
const BY_NUMBER = { title: "Trial", valueOf: (trial) => trial.number, scale: countScale };
const BY_BLOCKS = { title: "blockDim", valueOf: (trial) => trial.block_dim, scale: countScale };
const BY_TILE = { title: "Largest UB buffer", valueOf: (trial) => trial.tile_bytes, scale: byteScale };

/** The charts, then the tables. */
export function trialCards(result) {
  const { trial_list: trials, source } = result;
  if (!trials.length) {
    return [card("Trials", {}, empty("No trials are stored", "An imported result comes without them."))];
  }
  const plot = (title, hint, against) =>
    card(
      title,
      { hint },
      chart(`${title}. The table of all trials has its figures.`, HEIGHT, () => figure(result, against)),
    );
  const dropped = trials.filter((trial) => trial.status !== "ok" || isDoubted(trial, result));
  const [number, blocks, tile, knobs, took] = [
    { title: "Trial", numeric: true, cell: (trial) => trial.number },
    { title: "blockDim", numeric: true, minor: true, cell: (trial) => count(trial.block_dim) },
    { title: "Tile", numeric: true, minor: true, cell: (trial) => tileText(trial) ?? "–" },
    { title: "Knobs", minor: true, cell: (trial) => h("code.second", null, knobText(trial.knobs)) },
    { title: "Time", numeric: true, cell: (trial) => time(trial.time_us, source) },
  ];
  const outcome = { title: "Outcome", cell: (trial) => outcomeBadge(trial, result) };
  const reason = { title: "Reason", cell: (trial) => h("span.name", null, trial.reason ?? DOUBT) };
  const pruned = result.trials - trials.length;
  return [
    [
      pruned > 0 && notice(`Pruning has removed ${counted(pruned, "trial")}, so only the rest are shown.`),
      h(
        trials.some((trial) => trial.tile_bytes) ? "div.columns.three" : "div.columns",
        null,
        plot("Convergence", "Each trial, and the best so far", BY_NUMBER),
        plot("Time over blockDim", "How many cores are launched", BY_BLOCKS),
        trials.some((trial) => trial.tile_bytes) &&
          plot("Time over tile size", "How much a core moves at once", BY_TILE),
      ),
    ],
    card(
      "Dropped candidates",
      { hint: "Those that could not win, and why" },
      dropped.length
        ? table([number, outcome, reason, knobs], dropped)
        : empty("None was dropped", "Every stored trial passed its checks."),
      h(
        "details",
        null,
        h("summary", null, `All ${counted(trials.length, "trial")}`),
        table([number, outcome, took, blocks, tile, knobs], trials),
      ),
    ),
  ];
}

/** Only a built-in kernel tells its buffers. */
function tileText({ tile_bytes }) {
  return tile_bytes ? bytes(tile_bytes) : null;
}

export function knobText(knobs) {
  return Object.keys(knobs)
    .sort()
    .map((name) => `${name}=${inline(knobs[name])}`)
    .join(" ");
}

/** By its knobs, since a default that failed is tried again under another number. */
function roleOf(trial, { trial_list: [first], finalists, best_us }) {
  const winner = finalists.find(({ time_us }) => time_us === best_us);
  if (first.number === 0 && knobText(trial.knobs) === knobText(first.knobs)) return "Default";
  return winner && knobText(trial.knobs) === knobText(winner.knobs) ? "Winner" : "Other";
}

function isDoubted(trial, result) {
  const hasWon = result.finalists.some(({ knobs }) => knobText(knobs) === knobText(trial.knobs));
  const isFaster = trial.status === "ok" && trial.time_us < result.best_us;
  return isFaster && !hasWon && roleOf(trial, result) === "Other";
}

function outcomeBadge(trial, result) {
  if (isDoubted(trial, result)) return badge("In doubt");
  if (trial.status !== "ok")
    return badge(DROPPED[trial.status], trial.status === "pruned" ? "neutral" : "bad");
  const role = roleOf(trial, result);
  return role === "Other"
    ? h("span.second", null, trial.time_us < result.best_us ? "Not served" : "No faster")
    : badge(role, role === "Winner" ? "good" : "neutral");
}

function figure(result, against) {
  const { word, tone, sign, dash, marker } = look(result.source);
  const timed = result.trial_list.filter((trial) => trial.time_us && ["ok", "pruned"].includes(trial.status));
  const byRole = Object.groupBy(timed, (trial) => roleOf(trial, result));
  const label = (trial) =>
    `Trial ${trial.number}: ${sign}${duration(trial.time_us)}<br>blockDim ` +
    [trial.block_dim, tileText(trial)].filter(Boolean).join(", ");
  const points = (name, symbol, size, color, trials = byRole[name] ?? []) => ({
    name,
    mode: "markers",
    x: trials.map(against.valueOf),
    y: trials.map((trial) => trial.time_us),
    text: trials.map(label),
    hoverinfo: "text",
    marker: { symbol: symbol + marker, size, color: colour(color), line: { width: marker ? 1.75 : 0 } },
    cliponaxis: false,
  });
  let best = Infinity;
  const bestSoFar = {
    mode: "lines",
    x: timed.map((trial) => trial.number),
    y: timed.map((trial) => (best = Math.min(best, trial.time_us))),
    line: { shape: "hv", dash, width: 1.5, color: colour(tone) },
    hoverinfo: "skip",
    showlegend: false,
  };
  return {
    data: [
      ...(against === BY_NUMBER ? [bestSoFar] : []),
      points("Other", "circle", 7, tone),
      points("Default", "square", 10, "text"),
      points("Winner", "diamond", 12, "series-3"),
    ],
    layout: {
      showlegend: true,
      xaxis: axis(against.title, { showgrid: false, ...against.scale(timed.map(against.valueOf)) }),
      yaxis: axis(`${word} time, µs`, timeScale(timed.map((trial) => trial.time_us))),
    },
  };
}

/** On a linear axis, one hopeless candidate would flatten all the others. */
function timeScale(times) {
  const spread = Math.max(...times) / Math.min(...times);
  if (spread <= 5) return {};
  const steps = spread > 200 ? [1] : [1, 2, 5];
  const tickvals = Array.from({ length: 10 }, (_, power) => steps.map((step) => step * 10 ** power)).flat();
  return { type: "log", tickvals, ticktext: tickvals.map(count) };
}

function countScale(counts) {
  return { rangemode: "tozero", ...wholeTicks(Math.max(...counts)) };
}

/** A logarithmic axis with ticks at powers of two. */
function byteScale(sizes) {
  const powers = sizes.map((size) => Math.log2(size || 1));
  const [low, high] = [Math.ceil(Math.min(...powers)) - 1, Math.floor(Math.max(...powers)) + 1];
  const step = Math.ceil((high - low) / 4);
  const tickvals = Array.from({ length: 5 }, (_, index) => 2 ** (low + index * step));
  const range = [low - 0.25, high + 0.25].map((power) => power * Math.log10(2));
  return { type: "log", range, tickvals, ticktext: tickvals.map(bytes), tickangle: 0 };
}
