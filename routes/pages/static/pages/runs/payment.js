// Why a paid task has not started: it lacks credit, or its owner's approval.

import { api, path, randomKey } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { dollars } from "../../lib/money.js";
import { button } from "../../ui/buttons.js";
import { notice } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";

export const PAYMENT = "urn:posthouse:payment:v1";

/** Shows nothing unless the task waits for money. */
export function paymentNotice(page, taskId) {
  async function load() {
    const { state, task, progress } = await api.get(path`/api/tasks/${taskId}`);
    const need = state === "TASK_STATE_AUTH_REQUIRED" && task.status.message?.metadata?.[PAYMENT];
    if (!need) return null;
    // Only the payer has the top-up. The seller's side just reads the reason.
    const { open } = await api.get("/v1/payments/status");
    return { topUp: open.find((each) => each.taskId === taskId), approvalId: need.approvalId, reason: progress.reason };
  }
  const draw = (need) => need && (need.topUp ? payNotice(need.topUp) : reasonNotice(need));
  return region(page, { load, draw, on: (entry) => entry.taskId === taskId, quiet: true });
}

function payNotice({ id: topUpId, amountUc }) {
  const headers = { "Idempotency-Key": randomKey() };
  const onclick = async () => location.assign((await api.post("/v1/payments/checkout", { topUpId }, headers)).checkoutUrl);
  const pay = button(`Pay ${dollars(amountUc)}`, { kind: "primary", icon: "card", onclick });
  return notice("warn", h(".row", h(".heading", h("strong", "This task needs credit"), "It starts by itself once you have paid. What it does not use stays yours."), pay));
}

function reasonNotice({ reason, approvalId }) {
  const open = approvalId && button("Open the approval", { kind: "small", href: path`/app/inbox/${approvalId}` });
  return notice("warn", h(".row", h(".heading", sentence(reason)), open));
}
