// A part of a page that loads its own data, and loads it again when an event says so.

import { fill, h } from "../lib/dom.js";
import { eventCount, listen } from "../lib/events.js";
import { sentence } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button } from "./buttons.js";
import { empty } from "./layout.js";

const REST_MS = { least: 400, most: 3000 };
const FOCUSABLE = "a, button, summary, [tabindex]";

/**
 * Shows a skeleton, then `draw(await load())`, or the error. `on(entry)` says which activity calls for a reload. The
 * element has `refresh()`. A reload that changes the data redraws all of it, so keep forms outside. One that is
 * mostly empty is `quiet`, and has no skeleton.
 */
export function region(page, { load, draw, on, quiet }) {
  const element = h(".region", !quiet && skeleton());
  let drawn;
  let latest = 0;

  element.refresh = async () => {
    const turn = ++latest;
    try {
      const data = await load();
      const text = JSON.stringify(data);
      if (turn !== latest || text === drawn) return;
      keepingPlace(element, () => fill(element, draw(data)));
      drawn = text;
    } catch (error) {
      // What is on screen outlasts a lost connection, which has a banner of its own.
      if (turn !== latest || (drawn && error.status === 0)) return;
      drawn = undefined;
      fill(element, failure(error, element.refresh));
    }
  };
  element.refresh();
  if (on) watch(page, on, element.refresh);
  return element;
}

/**
 * Calls `reload` after each entry that `on` accepts, and after a gap in the events. Bursts make few calls. A caller that
 * has loaded already gives the `eventCount` from before that, since what came meanwhile is such a gap.
 */
export function watch({ signal }, on, reload, eventsBefore = eventCount) {
  let isWanted = false;
  let isAtWork = false;
  async function want() {
    isWanted = true;
    if (isAtWork) return;
    isAtWork = true;
    while (isWanted && !signal?.aborted) {
      isWanted = false;
      const startedMs = performance.now();
      await Promise.allSettled([reload()]);
      // The slower the node answers, the longer it is left alone.
      const restMs = Math.min(Math.max(REST_MS.least, 3 * (performance.now() - startedMs)), REST_MS.most);
      await new Promise((resolve) => setTimeout(resolve, restMs));
    }
    isAtWork = false;
  }
  listen("activity", (entry) => on(entry) && want(), signal);
  listen("balances", () => on({ kind: "balances" }) && want(), signal);
  listen("open", want, signal);
  if (eventsBefore !== eventCount) want();
}

export const skeleton = () => h(".skeleton", { role: "status", "aria-label": "Loading" }, h("span"), h("span"), h("span"));

export function failure(error, retry) {
  if (error.status === undefined) reportError(error);
  const elsewhere = session.me?.workspaces.length > 1 && " It may be in another of your workspaces.";
  if (error.status === 404) return empty("search", "Not found", [sentence(error.message), elsewhere]);
  if (error.status === 403) return empty("lock", "You do not have access", sentence(error.message));
  return empty("alert", "This did not load", sentence(error.message), button("Try again", { onclick: retry }));
}

/** Carries the focus and the open disclosures over a redraw. */
function keepingPlace(element, redraw) {
  const all = (selector) => [...element.querySelectorAll(selector)];
  const nameOf = (each) => `${each.closest("[data-key]")?.dataset.key} ${each.href ?? each.ariaLabel ?? each.textContent}`;
  const focused = element.contains(document.activeElement) && nameOf(document.activeElement);
  const opened = new Set(all("details[open] > summary").map(nameOf));
  redraw();
  for (const summary of all("summary")) summary.parentElement.open ||= opened.has(nameOf(summary));
  if (focused) all(FOCUSABLE).find((each) => nameOf(each) === focused)?.focus({ preventScroll: true });
}
