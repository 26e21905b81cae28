import { h } from "../dom.js";
import { choices } from "../parts/choices.js";
import { exportButton } from "../parts/export.js";
import { resultList } from "../parts/result-list.js";
import { firstSweepAdvice } from "../parts/sweep-form.js";
import { debounced } from "../region.js";
import { empty, field, heading, select } from "../widgets.js";

const SOURCES = [
  ["measured", "Measured"],
  ["simulated", "Estimated"],
];
const OUTCOMES = [
  ["gain", "Gain"],
  ["default", "Default stays"],
  ["error", "Error"],
  ["replaced", "Replaced"],
  ["outdated", "Outdated"],
  ["revoked", "Revoked"],
];

export async function resultsPage(view) {
  const { query, signal } = view;
  const { ops, kernels, socs } = await choices(signal);
  if (!query.sort) Object.assign(query, { sort: "saved_us", descending: "true" });

  const apply = (typed) => list.change(Object.fromEntries(new FormData(filters)), typed);
  const menu = (name, options) =>
    select({ name, value: query[name] ?? "", onchange: () => apply() }, [["", "All"], ...options]);
  const search = {
    name: "name",
    type: "search",
    placeholder: "Any part of it",
    maxLength: 200,
    value: query.name,
  };
  const filters = h(
    "form.fields.filters",
    { role: "search", onsubmit: (event) => event.preventDefault() },
    field("Name", h("input", { ...search, oninput: debounced(() => apply(true), signal) })),
    field(
      "Op",
      menu(
        "op",
        ops.map(({ name }) => name),
      ),
    ),
    field("Kernel", menu("kernel", kernels)),
    field("SoC", menu("soc", socs)),
    field("Times", menu("source", SOURCES)),
    field("Outcome", menu("outcome", OUTCOMES)),
  );
  const list = resultList(view, {}, () =>
    query.sweep || [...new FormData(filters).keys()].some((name) => query[name])
      ? empty("No result matches", h("a", { href: "#/results" }, "Clear the filters"))
      : empty("No results yet", firstSweepAdvice()),
  );
  const subtitle = query.sweep
    ? ["Of the sweep ", h("code", null, query.sweep), " alone. ", h("a", { href: "#/results" }, "Show all")]
    : "One for each workload of each sweep. Figures with ≈ are estimates.";
  return [
    heading(
      "Results",
      subtitle,
      exportButton(() => query),
    ),
    h("section.card.stack", null, filters, list.node),
  ];
}
