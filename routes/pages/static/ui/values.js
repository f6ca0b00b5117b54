// Times, amounts, parties and states, shown the same way on every page.

import { h } from "../lib/dom.js";
import { dateTime, partyName, relativeTime } from "../lib/format.js";
import { credits, dollars } from "../lib/money.js";
import { icon } from "./icons.js";
import { badge } from "./layout.js";

const AGEING_MS = 20_000;

const STATES = {
  TASK_STATE_SUBMITTED: ["Queued"],
  TASK_STATE_WORKING: ["Working", "info"],
  TASK_STATE_INPUT_REQUIRED: ["Needs input", "warn"],
  TASK_STATE_AUTH_REQUIRED: ["Needs authorization", "warn"],
  TASK_STATE_COMPLETED: ["Completed", "good"],
  TASK_STATE_FAILED: ["Failed", "bad"],
  TASK_STATE_REJECTED: ["Rejected", "bad"],
  TASK_STATE_CANCELED: ["Canceled"],
};

export const describeState = (state) => STATES[state] ?? [state];

export const stateBadge = (state) => badge(...describeState(state));

export const isOpen = (state) => /SUBMITTED|WORKING|REQUIRED/.test(state);

export const hasFailed = (state) => /FAILED|REJECTED/.test(state);

/** "5m ago", kept current, with the exact time as its tooltip. */
export function time(when) {
  if (!when) return h("span.muted", "Never");
  return h("time", { datetime: new Date(when).toISOString(), title: dateTime(when) }, relativeTime(when));
}

setInterval(() => {
  for (const element of document.querySelectorAll("time")) element.textContent = relativeTime(element.dateTime);
}, AGEING_MS);

export const money = (amountUc) => h("span.money", credits(amountUc), " ", h("span.muted", dollars(amountUc)));

export const hueOf = (handle) => [...handle].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0)) % 360, 7);

/** `src` is an image on this node. `online`, if given, adds a dot. */
export function avatar(handle, { src, online, large } = {}) {
  const face = handle.startsWith("~") ? icon(handle === "~node" ? "shield" : "globe") : [...handle][0];
  return h(
    "span.avatar",
    { class: large && "large", style: { "--hue": hueOf(handle) }, "aria-hidden": true },
    src ? h("img", { src, alt: "" }) : face,
    online != null && h("span.dot", { class: online && "good" }),
  );
}

export const party = (handle, options) => h("span.party", avatar(handle, options), h("span.truncate", partyName(handle)));

/** `unreachable` is why the address's agent cannot be reached, if that is so. */
export function presence(online, unreachable) {
  const [word, tone] = unreachable ? ["Unreachable", "bad"] : online ? ["Online", "good"] : ["Offline"];
  return h("span.party", h("span.dot", { class: tone }), word);
}
