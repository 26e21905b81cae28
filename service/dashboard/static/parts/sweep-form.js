// Starts a sweep. The service reads the file, so that it means the same here as on the command line.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes } from "../format.js";
import { withQuery } from "../urls.js";
import { checkbox, field, form, select } from "../widgets.js";
import { CACHES, DEVICES } from "./choices.js";

const MAX_NAME_LENGTH = 200;
const PLACEHOLDER =
  '{"name": "relu6", "op": "clamp", "dtype": "float16", "shape": [8, 512, 1024], "min": 0, "max": 6}';

let draft = ""; // the pasted text outlives its page, so that a sweep can be mended and started again

export function firstSweepAdvice() {
  return [
    ["Start a ", h("a", { href: "#/sweeps" }, "sweep"), " from a workload file. "],
    [h("code", null, "tilewright.client.capture()"), " writes one from a PyTorch model, and tilewright’s "],
    [h("code", null, "examples/"), " folder holds several. A profile’s "],
    [h("code", null, "kernel_details.csv"), " will do too."],
  ];
}

export function sweepForm({ socs, kernels }, signal) {
  const workloads = workloadInput(signal);
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const limit = (name, settings) =>
    h("input", { name, type: "number", placeholder: "Automatic", ...settings });
  async function start({ skip, ...options }) {
    const path = withQuery("sweeps/file", { ...options, name: workloads.name(), strict: !skip });
    const sweep = await post(path, await workloads.read(), { type: "text/plain", key });
    location.hash = `#/sweeps/${sweep.id}`;
  }
  const stock = h("input", { name: "stock", disabled: true });
  const device = select(
    { name: "device", onchange: () => (stock.disabled = device.value === "sim") },
    DEVICES,
  );
  const options = h(
    "div.fields.pairs",
    null,
    field("SoC", select({ name: "soc", required: true }, [["", "Choose…"], ...socs])),
    field("Device", device),
    field("Kernel", select({ name: "kernel" }, [["", "The first that serves"], ["all", "All"], ...kernels])),
    field("Cache", select({ name: "cache" }, CACHES)),
    field("Trials for each workload", limit("trials", { min: 1 })),
    field("Seconds of device time", limit("seconds", { min: 0, step: "any", placeholder: "No limit" })),
  );
  const switches = [
    checkbox("Also time PyTorch’s stock call, on an NPU", stock),
    checkbox("Skip the workloads that are refused", h("input", { name: "skip" })),
  ];
  return form(start, [workloads.node, options, switches], h("button.primary", null, "Start sweep"));
}

/** Pasted text, or a file that is chosen or dropped anywhere on the page. */
function workloadInput(signal) {
  let file = null;
  const text = h("textarea", {
    rows: 7,
    required: true,
    spellcheck: false,
    placeholder: PLACEHOLDER,
    value: draft,
    oninput: () => (draft = text.value),
  });
  const picker = h("input", { type: "file", hidden: true, onchange: () => take(picker.files[0]) });
  const pasted = field("Workloads", text);
  const status = h("p", { role: "status" });
  const button = h("button", { type: "button", onclick: () => (file ? take(null) : picker.click()) });
  const zone = h("div.drop", null, status, button, picker);

  function take(taken) {
    file = taken;
    picker.value = "";
    pasted.hidden = text.disabled = Boolean(file);
    button.textContent = file ? "Remove file" : "Choose a file";
    fill(
      status,
      file
        ? [h("strong", null, file.name), ` · ${bytes(file.size)}`]
        : "Paste above, or drop a file or a profile here",
    );
  }
  function drag(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files[0]);
  }
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, drag, { signal });
  take(null);
  return {
    node: [pasted, zone],
    name: () => file?.name.slice(0, MAX_NAME_LENGTH),
    read: () => file?.arrayBuffer() ?? text.value,
  };
}
