// A box that sends an address a task, and shows the answer as it is written.

import { api, path, randomKey } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { partyName } from "../../lib/format.js";
import { costs } from "../../lib/money.js";
import { field, form } from "../../ui/forms.js";
import { card, notice } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { isOpen, stateBadge } from "../../ui/values.js";
import { liveOutput } from "../runs/output.js";
import { paymentNotice } from "../runs/payment.js";
import { transcript } from "../runs/transcript.js";
import { priceOf } from "./addresses.js";
import { spelled } from "./ledger.js";

/** The sender accepts the card's price, which the button names, and no more. */
export function trialCard(page, { handle, card: agentCard }) {
  const budgetUc = priceOf(agentCard)?.priceUc;
  const outlet = h(".stack");
  let messageId = randomKey();
  let watching;

  async function send({ text }) {
    const { result } = await api.post("/api/send", { to: handle, text, messageId, budgetUc });
    messageId = randomKey();
    message.querySelector("textarea").value = "";
    watching?.abort();
    watching = new AbortController();
    fill(outlet, answer({ signal: AbortSignal.any([page.signal, watching.signal]) }, result.task.id));
  }
  const message = field("text", "Message", { type: "textarea", required: true, placeholder: agentCard.skills?.[0]?.examples?.[0] });
  const submit = budgetUc ? `Send for ${spelled(budgetUc)}` : "Send";
  return h(".stack", card({ title: "Try it" }, form({ submit, onsubmit: send }, message)), outlet);
}

function answer(scope, taskId) {
  const output = liveOutput(scope, taskId);
  const progress = region(scope, {
    load: () => Promise.all([api.get(path`/api/runs/${taskId}`), api.get(path`/api/tasks/${taskId}`)]),
    on: (entry) => entry.runId === taskId,
    draw([{ run }, task]) {
      output.keepTo([task]);
      const actions = [h("span.muted", costs(run.cost)), stateBadge(task.state), h("a", { href: path`/app/runs/${taskId}` }, "Open the run")];
      return card(
        { title: "Answer", actions },
        transcript(task, { withoutOutputText: isOpen(task.state) }),
        task.state === "TASK_STATE_SUBMITTED" && h("p.muted", "It waits in the mailbox until it is picked up."),
        task.state !== "TASK_STATE_AUTH_REQUIRED" && run.waiting.map(question),
      );
    },
  });
  output.hidden = true;
  return [paymentNotice(scope, taskId), progress, output];
}

function question({ taskId, who }) {
  return notice("warn", `It waits for ${partyName(who)}. `, h("a", { href: path`/app/inbox/${taskId}` }, "Open the question"));
}
