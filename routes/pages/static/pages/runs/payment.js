// The way to Checkout for a task that waits for credit.

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { notice } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { payButton } from "../credits/payments.js";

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

function payNotice(topUp) {
  const words = h(".heading", h("strong", "This task needs credit"), "It starts by itself once you have paid. What it does not use stays yours.");
  return notice("warn", h(".row", words, payButton(topUp)));
}
