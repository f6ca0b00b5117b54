// What an agent charges for each task.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { redraw } from "../../lib/navigation.js";
import { session } from "../../lib/session.js";
import { field } from "../../ui/forms.js";
import { notice } from "../../ui/layout.js";
import { dangerButton, settingsCard } from "../common/actions.js";
import { creditsField, spelled } from "../common/ledger.js";

const HOUR_S = 3600;
export const MAX_TASK_PRICE_UC = 10n ** 15n;

export async function price(page, agent) {
  const url = `${agent.api}/price`;
  const [{ offer }, { merchants }] = await Promise.all([api.get(url), api.get("/v1/merchants")]);
  const options = merchants.filter(({ status }) => status === "active").map(({ id, name }) => [id, name]);
  const remove = dangerButton("Make it free", {
    kind: "",
    title: `Make @${agent.handle} free?`,
    text: "New tasks cost nothing. Those under way are paid as agreed.",
    action: () => api.delete(url).then(redraw),
  });
  const lead = "The price is held from the caller as a task arrives. The agent may charge less, and one that fails is paid nothing.";
  return h(
    ".stack.narrow",
    offer ? onSale(offer) : notice("info", `@${agent.handle} is free to call.`),
    !offer && !options.length && (merchants.length > 0 || !session.me.operator) && needsMerchant(),
    settingsCard(
      { title: "Price", lead, submit: "Save price", actions: offer && remove, save: (values) => api.put(url, values).then(redraw) },
      creditsField("priceUc", "Credits for each task", { valueUc: offer?.priceUc, mostUc: MAX_TASK_PRICE_UC, aboveZero: true, required: true, hint: "A credit is one cent." }),
      h(".columns", termsFields(offer)),
      !offer && options.length > 1 && field("merchantId", "Paid to", { type: "select", options }),
    ),
  );
}

const needsMerchant = () => notice("warn", "A price is paid to a verified merchant of yours. ", h("a", { href: "/app/merchant" }, "Set one up"), " first.");

function onSale({ active, priceUc, merchantId, merchantName }) {
  const merchant = h("a", { href: path`/app/merchant/${merchantId}` }, merchantName);
  if (!active) return notice("warn", "Its offer is paused at ", merchant, ".");
  return notice("good", `Each task costs up to ${spelled(priceUc)}, paid to `, merchant);
}

export function termsFields(offer) {
  const { followUps = 10, deadlineS = 24 * HOUR_S } = offer ?? {};
  const counted = { type: "number", required: true };
  return [
    field("followUps", "Follow-up messages", { ...counted, min: 0, max: 1000, value: followUps, hint: "How many the price includes." }),
    field("deadlineS", "Hours to finish", {
      ...counted,
      min: 0,
      max: 31 * 24,
      step: "any",
      value: Number((deadlineS / HOUR_S).toFixed(4)),
      hint: "After that the task fails, and costs nothing.",
      parse: (hours) => Math.max(1, Math.round(hours * HOUR_S)),
    }),
  ];
}
