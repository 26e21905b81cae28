// What there is to choose from: the service's SoCs, ops and kernels, and its devices and cache states.

import { get } from "../api.js";

export const DEVICES = [
  ["sim", "Simulator"],
  ["npu", "NPU"],
];
export const CACHES = [
  ["warm", "Warm"],
  ["cold", "Cold"],
];

export async function choices(signal) {
  const [socs, ops] = await Promise.all([get("socs", {}, signal), get("ops", {}, signal)]);
  return {
    socs: socs.items.map((soc) => soc.name),
    ops: ops.items,
    kernels: [...new Set(ops.items.flatMap((op) => op.kernels.map((kernel) => kernel.name)))],
  };
}
