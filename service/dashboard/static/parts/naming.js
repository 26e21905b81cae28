// What to call a workload. One without a name goes by its request.

import { inline } from "../json.js";

export function nameOf({ id, name, op, request }) {
  return name || (request ? `${op} ${outline(request)}` : `Result ${id}`);
}

/** On one line, without what other columns show. */
export function outline({ name, count, op, kernel, soc, ...fields }) {
  return words(fields);
}

function words(value) {
  if (Array.isArray(value) && value.some(isObject)) return value.map(words).join("; ");
  if (!isObject(value)) return inline(value);
  const named = ([name, inner]) =>
    (["dtype", "shape", "size"].includes(name) ? "" : `${name}\u00a0`) + words(inner);
  return Object.entries(value).map(named).join(" ");
}

function isObject(value) {
  return value?.constructor === Object;
}
