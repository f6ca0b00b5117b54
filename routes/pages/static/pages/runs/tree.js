// Who delegated what to whom, with each task as a bar on the run's clock.

import { h } from "../../lib/dom.js";
import { duration, plural } from "../../lib/format.js";
import { costs } from "../../lib/money.js";
import { card } from "../../ui/layout.js";
import { describeState, isOpen, party, stateBadge } from "../../ui/values.js";
import { elapsedMs, titleOf } from "./list.js";

const TICK_MS = 1000;
const DEEPEST_INDENT = 6;

export function delegationTree(tasks, pickedId, pick) {
  const rows = tasks.map((task) => row(task, task.id === pickedId, pick));
  const element = card({ title: "Delegation", flush: true }, h("ol.list.tree", rows.map((each) => each.element)));

  function measure() {
    const startMs = (task) => new Date(task.startedAt) - new Date(tasks[0].startedAt);
    const lengthMs = (task) => elapsedMs(task, isOpen(task.state));
    const wholeMs = Math.max(1, ...tasks.map((task) => startMs(task) + lengthMs(task)));
    for (const { task, bar, took } of rows) {
      bar.style.left = `${(100 * startMs(task)) / wholeMs}%`;
      bar.style.width = `${(100 * lengthMs(task)) / wholeMs}%`;
      took.textContent = duration(lengthMs(task));
    }
    if (tasks.some((task) => isOpen(task.state))) setTimeout(() => element.isConnected && measure(), TICK_MS);
  }
  measure();
  return element;
}

function row(task, isPicked, pick) {
  const [bar, took] = [h("span", { class: describeState(task.state)[1] }), h("span")];
  const hidden = task.hidden > 0 && `${plural(task.hidden, "more task")} in other workspaces`;
  const content = h(
    "button.item",
    { type: "button", "aria-pressed": isPicked, "aria-label": `@${task.recipient}: ${titleOf(task)}`, onclick: () => pick(task.id) },
    h(
      "span.branch",
      { class: task.depth > 0 && "delegated", style: { "--depth": Math.min(task.depth, DEEPEST_INDENT) } },
      h("span.row.nowrap", party(task.recipient), stateBadge(task.state)),
      h("span.truncate.muted.small", titleOf(task)),
      hidden && h("span.truncate.muted.small", hidden),
    ),
    h("span.timing", h("span.track", bar), h("span.row.between.muted.small", took, h("span", costs(task.cost)))),
  );
  return { task, bar, took, element: h("li", { "data-key": task.id }, content) };
}
