// A deadline as a form asks for it.

import { field } from "../../ui/forms.js";

const LONGEST_DEADLINE_S = 10 * 365 * 24 * 3600;

/** In seconds. Left empty, its value is null. */
export function deadlineField(name, label, attributes) {
  function parse(seconds) {
    if (seconds === 0) throw new Error("It must be more than 0, or empty.");
    return seconds;
  }
  return field(name, label, { type: "number", min: 0, max: LONGEST_DEADLINE_S, step: "any", parse, ...attributes });
}
