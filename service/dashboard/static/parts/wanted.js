// What to tune next.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { time } from "../figures.js";
import { count, counted } from "../format.js";
import { polled } from "../region.js";
import { table, twoLines } from "../table.js";
import { badge, card, empty, form, select } from "../widgets.js";
import { DEVICES } from "./choices.js";
import { nameOf } from "./naming.js";
import { playgroundLink } from "./request-editor.js";

const SHOWN = 10;
const MOST_TUNED = 100;
const COLUMNS = [
  { title: "Workload", cell: name },
  { title: "Calls", numeric: true, cell: (row) => count(row.calls) },
  {
    title: "Default",
    numeric: true,
    minor: true,
    cell: (row) => time(row.estimated_default_us, "simulated"),
  },
  { title: "Best", numeric: true, minor: true, cell: (row) => time(row.estimated_best_us, "simulated") },
  { title: "To save", numeric: true, cell: (row) => time(row.estimated_saving_us, "simulated") },
];

export function wantedCard(pageSignal) {
  const button = h("button.primary");
  const aside = form(
    tune,
    null,
    h("div.actions", null, select({ name: "device", ariaLabel: "Device" }, DEVICES), button),
  );
  aside.hidden = true;
  const list = polled(pageSignal, 10, async (signal) => {
    const { items, total } = await get("wanted", { limit: SHOWN }, signal);
    aside.hidden = !total;
    button.textContent =
      total > MOST_TUNED ? `Tune the top ${MOST_TUNED}` : `Tune ${counted(total, "workload")}`;
    if (total) return table(COLUMNS, items);
    return empty(
      "Nothing is waiting",
      "Workloads that your framework requests appear here until they are swept.",
    );
  });
  const hint =
    "Requested but never swept, ranked by calls times estimated gain. A gain under 20% counts as none, since only an NPU can confirm it.";
  return card("What to tune next", { hint, aside }, list.node);
}

function name({ workload, soc, cache, sweeps }) {
  const link = h(
    "a.name",
    { href: playgroundLink({ ...workload, cache }) },
    nameOf({ ...workload, request: workload }),
  );
  const queued = DEVICES.map(
    ([device, label]) =>
      sweeps[device] && [
        " ",
        h("a", { href: `#/sweeps/${sweeps[device]}` }, badge(`Queued: ${label}`, "busy")),
      ],
  );
  return twoLines([link, queued], `${workload.op} · ${workload.kernel} · ${soc} · ${cache}`);
}

async function tune({ device }) {
  const { items } = await post("wanted/sweep", JSON.stringify({ device, limit: MOST_TUNED }));
  location.hash = items.length === 1 ? `#/sweeps/${items[0].id}` : "#/sweeps";
}
