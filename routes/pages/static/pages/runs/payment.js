// The way to Checkout for a task that waits for credit.

import { api, randomKey } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { dollars } from "../../lib/money.js";
import { button } from "../../ui/buttons.js";
import { notice } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";

export const PAYMENT = "urn:posthouse:payment:v1";

/** Shows nothing to anyone but the payer. */
export function paymentNotice(page, taskId) {
  return region(page, {
    load: async () => (await api.get("/v1/payments/status")).open.filter((topUp) => topUp.taskId === taskId),
    draw: (topUps) => topUps.map(payNotice),
    on: ({ kind, taskId: about }) => kind === "top-up" || (kind === "status" && about === taskId),
    quiet: true,
  });
}

function payNotice({ id: topUpId, amountUc }) {
  const headers = { "Idempotency-Key": randomKey() };
  const onclick = async () => location.assign((await api.post("/v1/payments/checkout", { topUpId }, headers)).checkoutUrl);
  const words = h(".heading", h("strong", "This task needs credit"), "It starts by itself once you have paid. What it does not use stays yours.");
  return notice("warn", h(".row", words, button(`Pay ${dollars(amountUc)}`, { kind: "primary", icon: "card", onclick })));
}
