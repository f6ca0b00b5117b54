// A page with tabs, each at an address of its own.

import { ApiError } from "../../lib/api.js";
import { tabs } from "../../ui/layout.js";

export const missing = (message) => new ApiError(message, 404);

/** `parts` are [name, label, draw], where the name "" is the first tab and a false `draw` leaves the tab out. */
export async function subpages(base, wanted = "", parts, ...context) {
  const shown = parts.filter(([, , draw]) => draw);
  const current = shown.find(([name]) => name === wanted);
  if (!current) throw missing("there is no such page here, or it is not for your role");
  return [tabs(shown.map(([name, label]) => [label, name ? `${base}/${name}` : base])), await current[2](...context)];
}
