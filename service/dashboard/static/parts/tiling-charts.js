// Pictures of one tiling, from `POST /tiling/{op}/timeline`.

import { axis, chart, colour, filled, wholeTicks } from "../chart.js";
import { h } from "../dom.js";
import { look, sourceBadge } from "../figures.js";
import { bytes, count, counted, duration, percent } from "../format.js";
import { card } from "../widgets.js";

const PIPES = { load: "Load", vector: "Vector", store: "Store" };
const PIPE_COLOURS = { load: "series-1", vector: "series-3", store: "series-2" };
const SERIES_COLOURS = 6;

export function coresCard({ tiling, cores, loaded_bytes: loaded, stored_bytes: stored }) {
  const moved = loaded.map((size, core) => size + stored[core]);
  const most = Math.max(...moved);
  const unit = 1024 ** Math.min(Math.floor(Math.log2(most || 1) / 10), 4);
  const tasks = (core) => (core in tiling.core_tasks ? `: ${counted(tiling.core_tasks[core], "task")}` : "");
  const labels = moved.map(
    (_, core) => `Core ${core}${tasks(core)}<br>loads ${bytes(loaded[core])}, stores ${bytes(stored[core])}`,
  );
  const trace = (name, sizes, pipe) => ({
    type: "bar",
    name,
    y: sizes.map((size) => size / unit),
    marker: filled(colour(PIPE_COLOURS[pipe])),
    hovertext: labels,
    hoverinfo: "text",
  });
  const figure = () => ({
    data: [trace("Loaded", loaded, "load"), trace("Stored", stored, "store")],
    layout: {
      barmode: "stack",
      bargap: 0.25,
      xaxis: axis("Core", {
        range: [-0.6, Math.max(cores, moved.length) - 0.4],
        showgrid: false,
        ...wholeTicks(cores),
      }),
      yaxis: axis(bytes(unit).slice(2)),
    },
  });
  const share = percent(most && most / moved.reduce((total, size) => total + size));
  const hint = `${count(tiling.block_dim)} of ${counted(cores, "core")}. The busiest moves ${bytes(most)}, ${share} of all bytes.`;
  return card("Each core’s share", { hint }, chart(hint, 210, figure));
}

export function ubCard({ tiling, ub_capacity: capacity }) {
  const buffers = Object.entries(tiling.ub).filter(([, size]) => size);
  const used = buffers.reduce((total, [, size]) => total + size, 0);
  const parts = [
    ...buffers.map(([name, size], index) => ({ name, size, tone: `series-${(index % SERIES_COLOURS) + 1}` })),
    { name: "free", size: capacity - used, tone: "grid" },
  ].filter(({ size }) => size > 0);
  const block = ({ name, size, tone }) =>
    h("span", {
      title: `${name}: ${counted(size, "byte")}`,
      style: { flexGrow: size, background: `var(--${tone})` },
    });
  const key = (part) => h("li", null, block(part), part.name, h("span.quiet", null, bytes(part.size)));
  return card(
    "UB map",
    { hint: `${bytes(used)} of ${bytes(capacity)} on each core` },
    h("div.map", { ariaHidden: "true" }, parts.map(block)),
    h("ul.key", null, parts.map(key)),
  );
}

export function timelineCard({ timeline }) {
  const { source, spans, launch_us, core, tiles, drawn_tiles } = timeline;
  const { word, sign, hatch } = look(source);
  const label = ({ pipe, tile, start_us, end_us }) =>
    `${PIPES[pipe]}, ${tile === null ? "set-up" : `tile ${tile}`}: ${sign}${duration(end_us - start_us)}`;
  function lane(pipe) {
    const own = spans.filter((span) => span.pipe === pipe);
    const bars = (from, to, width, marker) => ({
      type: "bar",
      orientation: "h",
      y: own.map(() => Object.keys(PIPES).indexOf(pipe)),
      base: own.map((span) => span[from]),
      x: own.map((span) => span[to] - span[from]),
      width,
      marker,
      hovertext: own.map(label),
      hoverinfo: "text",
    });
    const color = colour(PIPE_COLOURS[pipe]);
    const apart = { color: colour("surface"), width: 0.75 };
    return [
      bars("free_us", "end_us", 0.06, { color }),
      bars("start_us", "free_us", 0.6, { ...filled(color, hatch), line: apart }),
    ];
  }
  const launch = { type: "rect", x0: 0, x1: launch_us, yref: "paper", y0: 0, y1: 1, line: { width: 0 } };
  const figure = () => ({
    data: Object.keys(PIPES).flatMap(lane),
    layout: {
      barmode: "overlay",
      showlegend: false,
      shapes: [{ ...launch, fillcolor: colour("grid"), opacity: 0.6 }],
      xaxis: axis(`${word} time, µs`, { range: [0, 1.01 * Math.max(...spans.map((span) => span.end_us))] }),
      yaxis: axis(null, {
        tickvals: [0, 1, 2],
        ticktext: Object.values(PIPES),
        range: [2.5, -0.5],
        showgrid: false,
      }),
    },
  });
  const shown =
    drawn_tiles < tiles ? `The first ${drawn_tiles} of ${counted(tiles, "tile")}` : counted(tiles, "tile");
  const hint = `${shown} on core ${core}, the slowest, as if it had memory to itself.`;
  const key = "Grey is the launch, and thin lines are latency.";
  return card("Timeline", { hint: `${hint} ${key}`, aside: sourceBadge(source) }, chart(hint, 190, figure));
}
