import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { sourceBadge, speedup, time } from "../figures.js";
import { bytes, count, counted } from "../format.js";
import { inline } from "../json.js";
import { VERIFIED } from "../parts/checks.js";
import { choices } from "../parts/choices.js";
import { curlCard } from "../parts/curl.js";
import { WHAT_KNOBS_ARE } from "../parts/knobs.js";
import { requestEditor } from "../parts/request-editor.js";
import { coresCard, timelineCard, ubCard } from "../parts/tiling-charts.js";
import { debounced, region } from "../region.js";
import { table, twoLines } from "../table.js";
import { remember } from "../urls.js";
import { card, facts, failure, heading, notice, stat } from "../widgets.js";

const ARGUMENTS = [
  { title: "Kind", cell: ({ kind }) => kind },
  { title: "Type", cell: ({ dtype, shape }) => [dtype, shape && ` ${inline(shape)}`] },
  { title: "Name or bytes", cell: ({ name, hex }) => h("code.name", null, name ?? hex) },
];

export async function playgroundPage({ query, signal }) {
  const offered = await choices(signal);
  const soon = debounced(redraw, signal);
  const editor = requestEditor(offered, query, (typed) => (typed ? soon(typed) : redraw(typed)));
  const problem = h("div");
  const command = h("div.stack.last");
  const picture = h("div.stack");
  const drawing = region(signal, async (signal) => {
    const { op, request } = editor.read();
    try {
      const drawn = await post(`tiling/${op}/timeline`, request, { signal });
      fill(picture, pictures(drawn));
      fill(command, curlCard({ op, request }), knobsCard(drawn, offered.ops, editor));
      fill(problem);
    } catch (error) {
      if (!signal.aborted) fill(problem, failure(error));
    }
    // Half-typed text is refused all the time, so the last picture stays, dimmed.
    picture.inert = command.inert = problem.hasChildNodes();
  });

  function redraw(typed) {
    remember(editor.read(), typed);
    drawing.refresh();
  }
  return [
    heading("Playground", "Edit a request, and see what its tiling makes each core do."),
    h(
      "div.columns.sidebar",
      null,
      h("div.stack", null, card("Request", {}, h("div.stack", null, editor.node, problem)), command),
      h("div.stack", null, drawing.node, picture),
    ),
  ];
}

function knobsCard({ tiling, tile_bytes }, ops, editor) {
  const { op, kernel, knobs, launch, workspace_bytes, local_memory_bytes } = tiling;
  const meanings = ops.find(({ name }) => name === op).kernels.find(({ name }) => name === kernel)
    .knobs.properties;
  const explained = Object.entries(asCode(knobs)).map(([name, value]) => [
    name,
    twoLines(value, meanings[name]?.description),
  ]);
  const pin = h("button", { onclick: () => editor.editKnobs(knobs) }, "Edit these knobs");
  const needs = {
    Tile: tile_bytes ? twoLines(bytes(tile_bytes), "What the largest tile stores") : null,
    Entry: launch.entry,
    Workspace: bytes(workspace_bytes),
    "Local memory": local_memory_bytes && bytes(local_memory_bytes),
  };
  const rows = facts({ ...Object.fromEntries(explained), ...needs });
  return card("Knobs and launch", { hint: WHAT_KNOBS_ARE, aside: pin }, rows);
}

/** A user's kernel names no tasks, buffers or struct members, and has no timeline if it does not run. */
function pictures(drawing) {
  const { tiling, timeline } = drawing;
  const tasks = tiling.core_tasks.reduce((a, b) => a + b, 0);
  const work = tasks ? counted(tasks, "task") : `of ${counted(drawing.cores, "core")}`;
  const size = counted(tiling.tiling_hex.length / 2, "byte");
  return [
    h(
      "dl.stats",
      null,
      origin(tiling),
      stat("blockDim", count(tiling.block_dim), work),
      stat("Tiling key", inline(tiling.tiling_key), `${tiling.kernel} kernel`),
      timeline &&
        stat(
          ["Time ", sourceBadge(timeline.source)],
          time(timeline.estimated_us, timeline.source),
          "of the whole launch",
        ),
    ),
    tiling.repaired &&
      notice("The vendor’s own tiling is wrong or unsafe for this request. This one is repaired."),
    drawing.note && notice(`Nothing can be drawn: ${drawing.note}`),
    timeline && coresCard(drawing),
    Object.keys(tiling.ub).length > 0 && ubCard(drawing),
    timeline && timelineCard(drawing),
    tiling.arguments &&
      card("Arguments", { hint: "In the kernel’s order" }, table(ARGUMENTS, tiling.arguments)),
    Object.keys(tiling.constants).length > 0 &&
      card("Constants", { hint: "Set when the kernel is compiled" }, facts(tiling.constants)),
    tiling.tiling_hex !== "" &&
      card(
        "Tiling struct",
        { hint: Object.keys(tiling.tiling_data).length ? `${size}, decoded` : size },
        facts(asCode(tiling.tiling_data)),
        h("details", null, h("summary", null, "Packed bytes"), h("pre.command", null, tiling.tiling_hex)),
      ),
  ];
}

function origin({ source, times, default_us, best_us, verified }) {
  if (source === "knobs") return stat("Tiling", "Your knobs", VERIFIED[verified] ?? "not checked");
  if (source !== "default" && !default_us)
    return stat("Tiling", "Tuned", "in place of a default that failed");
  if (!times) return stat("Tiling", "Default", "by the kernel’s own rule");
  const gain = [speedup(default_us / best_us, times), " ", sourceBadge(times)];
  return stat("Tiling", best_us < default_us ? "Tuned" : "Default", gain);
}

/** Unused entries at the end of an array are counted, not listed. */
function asCode(fields) {
  const short = (text) => text.replace(/(, 0){5,}\]$/, (run) => `, … ${(run.length - 1) / 3} zeros]`);
  return Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [name, h("code", null, short(inline(value)))]),
  );
}
