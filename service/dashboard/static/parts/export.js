// Saves results as a file.

import { download } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { checkbox, field, select } from "../widgets.js";
import { CACHES } from "./choices.js";
import { filtersOf } from "./result-list.js";

const FORMATS = [
  ["jsonl", "JSON Lines, for the client or another installation"],
  ["csv", "CSV, for a spreadsheet"],
  ["header", "C++ header, for a custom operator"],
  ["t4", "T4, for Kernel Tuner"],
];

/** `query()` holds the filters of the results to export. `cache` is their cache state, if they have but one. */
export function exportButton(query, cache) {
  return h("button", { onclick: () => askAndSave(filtersOf(query()), cache) }, "Export");
}

function askAndSave(filters, onlyCache) {
  const estimates = h("input", { checked: true });
  const cache = select({ value: onlyCache }, [["", "Both"], ...CACHES]);
  const format = select({ onchange: suitFormat }, FORMATS);
  /** As in the API, a header holds one cache state, and estimated winners only if asked to. */
  function suitFormat() {
    const isHeader = format.value === "header";
    estimates.checked = !isHeader;
    cache.options[0].disabled = isHeader;
    if (isHeader) cache.value ||= "warm";
  }
  const { sweep, ...others } = filters;
  const given = Object.entries(others).flatMap(([name, value]) => (value ? `${name} “${value}”` : []));
  const scope = [sweep ? "this sweep" : "all sweeps", given.length && `with ${given.join(", ")}`];
  return ask({
    title: "Export results",
    content: [
      h(
        "p.name",
        null,
        `${filters.outcome ? "The results" : "What can be served"} of ${scope.filter(Boolean).join(", ")}.`,
      ),
      field("Format", format),
      field("Cache", cache),
      checkbox("Include estimated results, which no NPU has measured", estimates),
    ],
    verb: "Download",
    async act() {
      const use = estimates.checked ? "best" : "measured";
      save(await download("export", { ...filters, format: format.value, cache: cache.value, use }));
    },
  });
}

function save(file) {
  const href = URL.createObjectURL(file);
  h("a", { href, download: file.name }).click();
  URL.revokeObjectURL(href);
}
