// Top-ups that are approved, and not yet paid.

import { api, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { dollars } from "../../lib/money.js";
import { button } from "../../ui/buttons.js";
import { card } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { table } from "../../ui/tables.js";
import { money, time } from "../../ui/values.js";

const COLUMNS = [
  { label: "For", kind: "main", cell: ({ reason }) => h("span.truncate", reason || "Credit") },
  { label: "Amount", cell: ({ amountUc }) => money(amountUc) },
  { label: "Asked", cell: ({ createdAt }) => time(createdAt) },
  { kind: "actions", cell: ({ id, amountUc }) => button(`Pay ${dollars(amountUc)}`, { kind: "small primary", href: withQuery("/app/credits", { topUp: id }) }) },
];

/** One that still waits for its approval is among the threads. */
export function unpaidTopUps(page) {
  return region(page, {
    load: async () => (await api.get("/v1/payments/status")).open.filter(({ status }) => status !== "awaiting_approval"),
    draw: (open) => open.length > 0 && card({ title: "Top-ups to pay", flush: true }, table(COLUMNS, open)),
    on: ({ kind }) => kind === "top-up",
    quiet: true,
  });
}
