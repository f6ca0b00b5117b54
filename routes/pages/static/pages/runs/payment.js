// Why a paid task has not started: it lacks credit, or its owner's approval.

import { api, path, randomKey } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { centsAsUc, dollars } from "../../lib/money.js";
import { button } from "../../ui/buttons.js";
import { notice } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";

export const PAYMENT = "urn:posthouse:payment:v1";

/** Shows nothing unless the task waits for money. */
export function paymentNotice(page, taskId) {
  async function load() {
    const { state, task, progress } = await api.get(path`/api/tasks/${taskId}`);
    const need = state === "TASK_STATE_AUTH_REQUIRED" && task.status.message?.metadata?.[PAYMENT];
    return need ? { ...need, reason: progress.reason } : null;
  }
  return region(page, { load, draw: (need) => need && (need.topUpId ? payNotice(need) : approvalNotice(need)), on: (entry) => entry.taskId === taskId, quiet: true });
}

function payNotice({ topUpId, amountCents }) {
  const headers = { "Idempotency-Key": randomKey() };
  const onclick = async () => location.assign((await api.post("/v1/payments/checkout", { topUpId }, headers)).checkoutUrl);
  const pay = button(`Pay ${dollars(centsAsUc(amountCents))}`, { kind: "primary", icon: "card", onclick });
  return notice("warn", h(".row", h(".heading", h("strong", "This task needs credit"), "It starts by itself once you have paid. What it does not use stays yours."), pay));
}

function approvalNotice({ reason, approvalId }) {
  const open = approvalId && button("Open the approval", { kind: "small", href: path`/app/inbox/${approvalId}` });
  return notice("warn", h(".row", h(".heading", sentence(reason)), open));
}
