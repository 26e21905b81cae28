// A result's default tiling beside its tuned one.

import { post } from "../api.js";
import { h } from "../dom.js";
import { bar, time } from "../figures.js";
import { bytes } from "../format.js";
import { inline } from "../json.js";
import { table } from "../table.js";
import { card, failure } from "../widgets.js";
import { playgroundLink } from "./request-editor.js";
import { BEYOND_DOUBT } from "./trials.js";

export async function comparisonCard(result, signal) {
  const { request: own, finalists, source, cache } = result;
  const winner = finalists.find(({ time_us }) => time_us === result.best_us);
  const sides = [
    { title: "Default", us: result.default_us, request: { ...own, cache, use: "default" } },
    ...(winner
      ? [{ title: "Tuned", us: result.best_us, request: { ...own, cache, knobs: winner.knobs } }]
      : []),
  ];
  const draw = ({ request }) => post(`tiling/${result.op}/timeline`, JSON.stringify(request), { signal });
  // A side may be barred, or have knobs that this release refuses. The rest of the page still holds.
  const drawn = await Promise.allSettled(sides.map(draw));
  const refusals = drawn.map(({ reason }) => reason && failure(reason));
  if (refusals.every(Boolean)) return card("Default against tuned", {}, refusals[0]);
  const traits = drawn.map(({ value }) => (value ? traitsOf(value) : {}));
  const names = [...new Set(traits.flatMap(Object.keys))];
  const compared = (name) =>
    traits.map((own) => h(own[name] === traits[0][name] ? "span" : "mark", null, own[name] ?? "–"));
  const rows = [
    ["Time", ...sides.map(({ us }) => [time(us, source), us && bar(us / (result.default_us ?? us), source)])],
    ...names.map((name) => [name, ...compared(name)]),
    [
      "Playground",
      ...sides.map(({ title, request }) =>
        h("a", { href: playgroundLink(request) }, `Draw the ${title.toLowerCase()}`),
      ),
    ],
  ];
  const columns = [
    { title: "Tiling", cell: ([name]) => h("span.quiet", null, name) },
    ...sides.map(({ title }, index) => ({ title, cell: (row) => row[index + 1] })),
  ];
  const why = finalists.length
    ? "no winner suits this request"
    : `no candidate beat it beyond doubt. ${BEYOND_DOUBT[source]}`;
  const hint = winner ? "What the winner changes is marked" : `The default stays: ${why}`;
  return card("Default against tuned", { hint }, h("div.compact", null, table(columns, rows)), refusals);
}

function traitsOf({ tiling: { block_dim, tiling_key, ub, knobs }, tile_bytes }) {
  const used = Object.values(ub).reduce((total, size) => total + size, 0);
  return {
    blockDim: String(block_dim),
    "Tiling key": inline(tiling_key),
    ...(tile_bytes && { Tile: bytes(tile_bytes) }),
    ...(used && { "UB in use": bytes(used) }),
    ...Object.fromEntries(Object.entries(knobs).map(([name, value]) => [name, inline(value)])),
  };
}
