// The text that a run's open tasks are producing, as it comes.

import { fill, h } from "../../lib/dom.js";
import { followRun, listen } from "../../lib/events.js";
import { card } from "../../ui/layout.js";
import { isOpen, party } from "../../ui/values.js";

// The task itself has all of it. Laying out more at each chunk would stall the tab.
const SHOWN_CHARACTERS = 50_000;
const NEAR_THE_END_PX = 40;

/** The element has `keepTo(tasks)`, which drops the text of those that have ended. */
export function liveOutput({ signal }, runId) {
  const streams = new Map();
  const body = h(".stack");
  const element = card({ title: "Output so far" }, body);
  let tasksById = new Map();
  let isFollowing = false;

  function arrange() {
    const shown = [];
    for (const [key, stream] of streams) {
      const task = tasksById.get(stream.taskId);
      if (task && !isOpen(task.state)) streams.delete(key);
      else if (task) shown.push((stream.element ??= h(".stack.tight", party(task.recipient), stream.box)));
      stream.box.classList.toggle("flowing", task?.state === "TASK_STATE_WORKING");
    }
    if (shown.length !== body.children.length || shown.some((each) => each.parentNode !== body)) fill(body, shown);
    element.hidden = !shown.length;
  }

  function take({ taskId, artifactId, append, text }) {
    const key = `${taskId} ${artifactId}`;
    if (!streams.has(key)) {
      if (!text) return;
      const words = new Text();
      streams.set(key, { taskId, words, box: h(".prose.stream", { tabindex: 0 }, words) });
      arrange();
    }
    const { words, box } = streams.get(key) ?? {};
    if (!box) return;
    const followsTheEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END_PX;
    words.replaceData(append ? words.length : 0, words.length, text);
    if (words.length > SHOWN_CHARACTERS) words.replaceData(0, words.length - SHOWN_CHARACTERS, "…");
    if (followsTheEnd) box.scrollTop = box.scrollHeight;
  }

  listen("chunk", take, signal);
  // Each connection sends the text from its beginning.
  listen("open", () => streams.clear(), signal);
  element.keepTo = (tasks) => {
    tasksById = new Map(tasks.map((task) => [task.id, task]));
    arrange();
    if (isFollowing || !tasks.some((task) => isOpen(task.state))) return;
    isFollowing = true;
    followRun(runId, signal);
  };
  return element;
}
