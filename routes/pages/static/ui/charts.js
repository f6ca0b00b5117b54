// Meters and bar charts. Both take plain numbers, which only decide lengths.

import { h } from "../lib/dom.js";

const percent = (value, max) => `${max > 0 ? Math.min(100, (100 * value) / max) : 0}%`;

/** Turns amber near `max`, and red at it. */
export function meter(label, value, max, text) {
  const tone = value >= max ? "bad" : value >= 0.8 * max ? "warn" : "";
  const range = { "aria-valuenow": Math.min(value, max), "aria-valuemax": max, "aria-valuetext": text };
  return h(
    ".meter",
    { class: tone, role: "meter", "aria-label": label, ...range },
    h("span", { style: { width: percent(value, max) } }),
  );
}

/** `bars` are { label, value }. `limit` is { label, value }, drawn as a line. `format` spells a value. */
export function barChart(label, bars, { format = String, limit } = {}) {
  const top = roundUp(Math.max(limit?.value ?? 0, ...bars.map(({ value }) => value)));
  const spelled = bars.map((bar) => `${bar.label}: ${format(bar.value)}`);
  const column = ({ value }, place) =>
    h(
      ".chart-column",
      { title: spelled[place] },
      h("span", { class: limit && value >= limit.value && "bad", style: { height: percent(value, top) } }),
    );
  const marks = new Set([bars[0], bars[(bars.length - 1) >> 1], bars.at(-1)].filter(Boolean));
  return h(
    ".chart",
    { role: "img", "aria-label": `${label}. ${spelled.join(", ")}` },
    h(".chart-scale", [top, top / 2, 0].map((value) => h("span", format(value)))),
    h(
      ".chart-plot",
      bars.map(column),
      limit && h(".chart-limit", { style: { bottom: percent(limit.value, top) } }, h("span", limit.label)),
    ),
    h(".chart-marks", [...marks].map((bar) => h("span", bar.label))),
  );
}

function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value || 1));
  return magnitude * [2, 4, 6, 8, 10].find((step) => step * magnitude >= value);
}
