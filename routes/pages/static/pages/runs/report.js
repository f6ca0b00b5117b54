// An agent's newest report on its work. Its shape is the agent's own.

import { h } from "../../lib/dom.js";
import { asText, capitalized } from "../../lib/format.js";
import { card, facts } from "../../ui/layout.js";

const DEEPEST = 2;

export function reportCard(report) {
  if (report == null) return null;
  const { headline, ...rest } = isRecord(report) ? report : { headline: report };
  return card({ title: "Report" }, headline && h("p.prose", asText(headline)), outline(rest, 0));
}

const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function outline(value, depth) {
  if (depth <= DEEPEST && Array.isArray(value)) return h("ul", value.map((item) => h("li", outline(item, depth + 1))));
  if (depth > DEEPEST || !isRecord(value)) return h("span.prose", asText(value));
  const given = Object.entries(value).filter(([, item]) => item != null && item !== "");
  return given.length > 0 && facts(given.map(([name, item]) => [capitalized(name), outline(item, depth + 1)]));
}
