// A box that sends an address a task, and shows the answer as it is written.

import { api, path, randomKey } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { followRun, listen } from "../../lib/events.js";
import { partyName } from "../../lib/format.js";
import { costs } from "../../lib/money.js";
import { field, form } from "../../ui/forms.js";
import { card, notice } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { isOpen, stateBadge } from "../../ui/values.js";
import { priceOf } from "./addresses.js";
import { spelled } from "./ledger.js";

/** The sender accepts the card's price, which the button names, and no more. */
export function trialCard(page, { handle, card: agentCard }) {
  const priceUc = priceOf(agentCard)?.priceUc;
  const example = agentCard.skills?.[0]?.examples?.[0];
  const outlet = h(".stack");
  let messageId = randomKey();
  let watching;

  async function send({ text }) {
    const metadata = priceUc ? { budgetUc: priceUc } : undefined;
    const { result } = await api.post("/api/send", { to: handle, text, messageId, metadata });
    messageId = randomKey();
    watching?.abort();
    watching = new AbortController();
    fill(outlet, h("hr"), answer({ signal: AbortSignal.any([page.signal, watching.signal]) }, result.task.id));
  }
  const message = field("text", "Message", { type: "textarea", required: true, placeholder: example });
  const submit = priceUc ? `Send for ${spelled(priceUc)}` : "Send";
  return card({ title: "Try it" }, form({ submit, onsubmit: send }, message), outlet);
}

function answer(scope, taskId) {
  const output = h(".stack", { role: "log", "aria-label": "Answer" });
  const artifacts = new Map();
  function write(chunk) {
    if (chunk.taskId !== taskId) return;
    if (!artifacts.has(chunk.artifactId)) artifacts.set(chunk.artifactId, output.appendChild(h("p.prose")));
    if (chunk.append) artifacts.get(chunk.artifactId).append(chunk.text);
    else fill(artifacts.get(chunk.artifactId), chunk.text);
  }
  listen("chunk", write, scope.signal);
  // A stream that begins anew repeats the text from its start.
  listen("open", () => (artifacts.clear(), fill(output)), scope.signal);
  followRun(taskId, scope.signal);

  const progress = region(scope, {
    load: () => api.get(path`/api/runs/${taskId}`),
    on: (entry) => entry.runId === taskId,
    draw: ({ run, entries }) => [
      h(
        ".row",
        stateBadge(run.state),
        h("span.grow.muted", costs(run.cost)),
        h("a", { href: path`/app/runs/${taskId}` }, "Open the run"),
      ),
      run.waiting.map(question),
      run.state === "TASK_STATE_SUBMITTED" && h("p.muted", "It waits in the mailbox until it is picked up."),
      !isOpen(run.state) && !entries.some((entry) => entry.kind === "artifact") && h("p.prose", run.outcome),
    ],
  });
  return [progress, output];
}

function question({ taskId, who, question: text }) {
  const open = h("a", { href: path`/app/inbox/${taskId}` }, "Open it");
  return notice("warn", h("p", h("strong", `Waiting for ${partyName(who)}. `), text, " ", open));
}
