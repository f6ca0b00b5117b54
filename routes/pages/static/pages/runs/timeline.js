// Everything that happened in a run, oldest first.

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { asText, dateTime } from "../../lib/format.js";
import { codeBlock } from "../../ui/buttons.js";
import { badge, card, disclosure } from "../../ui/layout.js";
import { paged } from "../../ui/tables.js";
import { describeEntry, entryMark } from "./entries.js";

const TOOL_TONES = new Map([["completed", "good"], ["failed", "bad"]]);

export function timeline(page, runId) {
  const entries = paged(page, {
    async load(since = 0) {
      const { entries: rows, next } = await api.get("/api/activity", { run: runId, since });
      return { rows, next };
    },
    draw: (rows) => h("ol.timeline", withToolCallsJoined(rows).map(line)),
    on: (entry) => entry.runId === runId,
  });
  return card({ title: "Timeline", flush: true }, entries);
}

/** An agent reports one call several times as it goes. */
function withToolCallsJoined(entries) {
  const joined = new Map();
  for (const entry of entries) {
    const call = entry.data?.toolCall;
    const key = call?.id ? `${entry.taskId} ${call.id}` : entry.seq;
    const first = joined.get(key);
    const summary = call?.title || first?.summary;
    joined.set(key, first ? { ...first, summary, data: { toolCall: { ...first.data.toolCall, ...call } } } : entry);
  }
  return [...joined.values()];
}

function line(entry) {
  const { headline, words } = describeEntry(entry);
  const clock = h("span.clock", { title: dateTime(entry.at) }, new Date(entry.at).toLocaleTimeString(undefined, { hourCycle: "h23" }));
  return h(
    "li",
    { "data-key": entry.seq },
    entryMark(entry),
    h(".grow", h(".row.nowrap.between", h("span", headline), clock), details(entry, words)),
  );
}

function details({ kind, data }, words) {
  const block = (label, value) => value !== undefined && h(".stack.tight", h("span.muted", label), codeBlock(asText(value, 2)));
  if (kind === "diagnostic") return codeBlock(data.text);
  if (data?.commit) return disclosure(words || "Commit", block("Commit", data.commit));
  if (!data?.toolCall) return words && h("p.clamp.muted", words);
  const { status, input, output } = data.toolCall;
  const title = [words || "Tool call", " ", status && badge(status, TOOL_TONES.get(status))];
  return input === undefined && output === undefined ? h("p.muted", title) : disclosure(title, block("Input", input), block("Output", output));
}
