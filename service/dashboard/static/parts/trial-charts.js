// The times of one workload's trials, over each of their properties.

import { axis, chart, colour, plain, wholeTicks } from "../chart.js";
import { h } from "../dom.js";
import { look } from "../figures.js";
import { bytes, count, duration } from "../format.js";
import { inline } from "../json.js";
import { card } from "../widgets.js";
import { roleOf, tileText } from "./trials.js";

const HEIGHT = 290;
const BY_NUMBER = { title: "Trial", valueOf: (trial) => trial.number, scale: countScale };
const BY_BLOCKS = { title: "blockDim", valueOf: (trial) => trial.block_dim, scale: countScale };
const BY_TILE = { title: "Tile", valueOf: (trial) => trial.tile_bytes, scale: byteScale };

/** A built-in kernel's knobs come down to its tile size. A user's kernel tells none, so each knob has a chart. */
export function trialCharts(result) {
  const timed = result.trial_list.filter((trial) => trial.time_us && ["ok", "pruned"].includes(trial.status));
  const plot = (title, hint, against) =>
    card(
      title,
      { hint },
      chart(`${title}. The table of all trials has its figures.`, HEIGHT, () =>
        figure(result, timed, against),
      ),
    );
  const varied = result.kernel === "custom" ? result.knobs.filter((knob) => knob.values > 1) : [];
  const plots = [
    plot("Convergence", "Each trial, and the best so far", BY_NUMBER),
    plot("Time over blockDim", "How many cores are launched", BY_BLOCKS),
    timed.every(tileText) && plot("Time over tile size", "How much a core stores at once", BY_TILE),
    ...varied.map(({ name }) =>
      plot(`Time over ${name}`, "Each trial, by its value of this knob", byKnob(name, timed)),
    ),
  ].filter(Boolean);
  return (
    timed.length > 0 && h([2, 4].includes(plots.length) ? "div.columns" : "div.columns.three", null, plots)
  );
}

/** Its values are spaced evenly, since they may be words, and numbers often double. */
function byKnob(name, trials) {
  const textOf = (trial) => inline(trial.knobs[name] ?? "default");
  const values = [...new Set(trials.map(textOf))].sort(
    (a, b) => a - b || a.localeCompare(b, "en", { numeric: true }),
  );
  const tickvals = [...values.keys()].filter((place) => place % Math.ceil(values.length / 8) === 0);
  return {
    title: plain(name),
    valueOf: (trial) => values.indexOf(textOf(trial)),
    scale: () => ({
      range: [-0.5, values.length - 0.5],
      tickvals,
      ticktext: tickvals.map((place) => plain(values[place])),
    }),
  };
}

function figure(result, timed, against) {
  const { word, tone, sign, dash, marker } = look(result.source);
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
