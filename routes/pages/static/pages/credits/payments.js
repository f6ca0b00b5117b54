// Buying credit: Checkout, the top-ups that agents ask for, and Link.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { credits, dollars } from "../../lib/money.js";
import { navigate } from "../../lib/navigation.js";
import { session } from "../../lib/session.js";
import { button, codeBlock } from "../../ui/buttons.js";
import { dialog, formDialog } from "../../ui/dialogs.js";
import { field } from "../../ui/forms.js";
import { badge, card, notice } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { table } from "../../ui/tables.js";
import { party, time } from "../../ui/values.js";
import { dangerButton, once } from "../common/actions.js";
import { loadAccounts, mayMoveMoney, spelled } from "../common/ledger.js";

const UC_PER_CENT = 1_000_000n;
const ENDINGS = { denied: "was declined", expired: "has expired", failed: "failed", canceled: "was canceled" };

const loadStatus = () => api.get("/v1/payments/status");
const inUc = (cents) => BigInt(cents) * UC_PER_CENT;

async function checkOut(body, headers) {
  const { id, checkoutUrl } = await api.post("/v1/payments/checkout", body, headers);
  location.assign(checkoutUrl ?? path`/app/credits?topUp=${id}`);
}

function parseCents(typed) {
  const match = /^\$?\s*(\d+|\d{1,3}(?:,\d{3})+|(?=\.))(?:\.(\d{1,2}))?$/.exec(typed.normalize("NFKC").trim());
  if (!match) throw new Error("Dollars are a number like 20 or 7.50.");
  return Number(match[1].replaceAll(",", "") + (match[2] ?? "").padEnd(2, "0"));
}

/** For `handle`, unless the person picks another of `accounts`. */
export async function topUpDialog(accounts, handle) {
  const { enabled, mode, minimumCents, maximumCents, stripe } = await loadStatus();
  if (!enabled) return grantsOnly(handle, stripe);
  function parse(typed) {
    const cents = parseCents(typed);
    if (cents < minimumCents || cents > maximumCents) throw new Error(`Pay from ${dollars(inUc(minimumCents))} to ${dollars(inUc(maximumCents))}.`);
    return cents;
  }
  const buys = h("span");
  function showCredits(typed) {
    try {
      const amountUc = inUc(parse(typed));
      buys.textContent = `${dollars(amountUc)} buys ${credits(amountUc)}.`;
    } catch {
      buys.textContent = "A cent buys one credit.";
    }
  }
  showCredits("10");
  const headers = once();
  const options = accounts.map((each) => [each.agentId, `@${each.handle}`]);
  const value = accounts.find((each) => each.handle === handle)?.agentId;
  return formDialog(
    { title: "Top up", submit: "Continue to payment", onsubmit: (values) => checkOut(values, headers) },
    mode === "test" && notice("info", "Stripe is in test mode here, so no real money moves."),
    field("amountCents", "US dollars", { value: "10", required: true, inputmode: "decimal", hint: buys, parse, oninput: ({ target }) => showCredits(target.value) }),
    field("agentId", "For", { type: "select", options, value, hint: "Credit cannot be moved to another account, or paid out." }),
  );
}

function grantsOnly(handle, stripe) {
  dialog(
    { title: "Top up" },
    h("p.muted", "This node takes no payments. Its operator grants credit, on the node's machine:"),
    codeBlock(`posthouse credits grant ${handle} 100`),
    session.me.operator && notice("info", sentence(stripe.detail)),
  );
}

export function payButton({ id, method, status, amountUc, approvalUrl }) {
  if (method === "link") {
    if (status !== "awaiting_approval") return badge("Being paid", "info");
    return approvalUrl ? button("Approve in Link", { kind: "small primary", href: approvalUrl, target: "_blank", rel: "noopener noreferrer" }) : badge("Asking Link", "info");
  }
  return button(`Pay ${dollars(amountUc)}`, { kind: "small primary", onclick: () => checkOut({ topUpId: id }, once()) });
}

function cancelButton({ id }) {
  const text = "Nothing is charged, and a task that waits for this credit is rejected.";
  return dangerButton("Withdraw", { title: "Withdraw this top-up?", text, action: () => api.delete(path`/v1/payments/topups/${id}`) });
}

/** The reason is the agent's own words. What follows the payment is the node's. */
function purpose({ reason, retained }) {
  return h("div", h("span.clamp", { title: reason }, reason), retained && h("p.muted.small", `Once paid, its waiting ${retained.operation} request runs.`));
}

export function openTopUps(page) {
  function draw([{ open }, handles]) {
    const columns = [
      { label: "Account", cell: ({ agentId }) => party(handles[agentId] ?? agentId) },
      { label: "Reason", kind: "main", cell: purpose },
      { label: "Asked", cell: ({ createdAt }) => time(createdAt) },
      { label: "Buys", kind: "number", cell: ({ amountUc }) => credits(amountUc) },
      { kind: "actions", cell: (topUp) => [payButton(topUp), " ", cancelButton(topUp)] },
    ];
    return open.length > 0 && card({ title: "Top-ups to pay", flush: true }, table(columns, open));
  }
  const loadHandles = async () => Object.fromEntries((await loadAccounts()).map(({ agentId, handle }) => [agentId, handle]));
  return region(page, { load: () => Promise.all([loadStatus(), loadHandles()]), draw, on: mayMoveMoney, quiet: true });
}

/** Where Checkout returns and notices lead. Coming back proves nothing: only the top-up's own status does. */
export function topUpOutcome(page) {
  const id = page.query.get("topUp");
  function draw(topUp) {
    const { status, amountUc, detail, taskId } = topUp;
    const run = taskId && [" ", h("a", { href: path`/app/runs/${taskId}` }, "Open its task")];
    if (status === "paid" && taskId && !page.signal.aborted) navigate(path`/app/runs/${taskId}`, { replace: true });
    if (status === "paid") return notice("good", `Paid. ${spelled(amountUc)} added.`);
    if (status in ENDINGS) return notice("warn", `The top-up of ${dollars(amountUc)} ${ENDINGS[status]}. `, detail && sentence(detail), run);
    if (page.query.has("canceled")) return notice("info", "You left the payment page, and nothing was charged.");
    return notice("info", `The top-up of ${dollars(amountUc)} is not paid yet. If you have just paid, this changes once Stripe confirms it.`, run);
  }
  return id && region(page, { load: () => api.get(path`/v1/payments/topups/${id}`), draw, on: mayMoveMoney });
}

export function linkCard(page) {
  const url = "/v1/payments/link/connect";
  const connect = async () => location.assign((await api.post(url, {})).authorizationUrl);
  const disconnect = () =>
    dangerButton("Disconnect", {
      title: "Disconnect Link?",
      text: "Your agents' requests for credit then come to your inbox.",
      action: () => api.delete(url).then(element.refresh),
    });
  function draw({ link, linkConnected }) {
    const control = linkConnected ? [badge("Connected", "good"), disconnect()] : link.configured ? button("Connect Link", { kind: "small", onclick: connect }) : badge("Off");
    return card(
      { title: "Link", actions: control },
      h("p.muted", "An agent that runs short asks in Stripe's Link app, and you approve each payment there."),
      !link.configured && session.me.operator && h("p.hint", h("a", { href: "/app/settings/integrations" }, "See what it needs")),
      !linkConnected && page.query.get("link") === "failed" && notice("bad", "Link was not connected. Try again."),
    );
  }
  const element = region(page, { load: loadStatus, draw });
  return element;
}
