import { get } from "../api.js";
import { h } from "../dom.js";
import { deviceTable } from "../parts/devices.js";
import { savingsCard, speedupCard } from "../parts/speedups.js";
import { firstSweepAdvice } from "../parts/sweep-form.js";
import { sweepTable } from "../parts/sweep-status.js";
import { totals } from "../parts/totals.js";
import { wantedCard } from "../parts/wanted.js";
import { polled } from "../region.js";
import { card, empty, heading } from "../widgets.js";

const SHOWN_SWEEPS = 5; // of each status

export function overviewPage({ signal }) {
  return [
    heading(
      "Overview",
      "Figures with ≈, and hatched bars, are the timing model’s estimates, not measurements.",
      h("a.button.primary", { href: "#/sweeps" }, "Start a sweep"),
    ),
    polled(signal, 10, gains).node,
    h(
      "div.columns",
      null,
      card(
        "Running sweeps",
        { aside: h("a", { href: "#/sweeps" }, "All sweeps") },
        polled(signal, 2, running).node,
      ),
      card("Devices", {}, polled(signal, 2, devices).node),
    ),
    wantedCard(signal),
  ];
}

async function gains(signal) {
  const { speedups } = await get("overview", {}, signal);
  if (speedups.length)
    return [totals(speedups), h("div.columns", null, speedupCard(speedups), savingsCard(speedups))];
  return h("section.card", null, empty("Nothing is tuned yet", firstSweepAdvice()));
}

async function devices(signal) {
  return deviceTable((await get("devices", {}, signal)).items);
}

async function running(signal) {
  const pages = ["running", "queued"].map((status) => get("sweeps", { status, limit: SHOWN_SWEEPS }, signal));
  const sweeps = (await Promise.all(pages)).flatMap((page) => page.items);
  return sweeps.length
    ? sweepTable(sweeps)
    : empty("No sweep is running", "Queued and running sweeps appear here.");
}
