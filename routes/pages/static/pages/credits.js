// The accounts that the person owns, and each one's spending and controls.

import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { eventCount } from "../lib/events.js";
import { session } from "../lib/session.js";
import { button } from "../ui/buttons.js";
import { confirmDialog } from "../ui/dialogs.js";
import { badge, card, header, notice, stats } from "../ui/layout.js";
import { region, watch } from "../ui/regions.js";
import { table } from "../ui/tables.js";
import { toast } from "../ui/toasts.js";
import { money } from "../ui/values.js";
import { nameplate } from "./common/addresses.js";
import { amountStat, loadAccounts, mayMoveMoney, postingsCard, spelled, sum } from "./common/ledger.js";
import { missing, subpages } from "./common/subpages.js";
import { caps, merchantName, policyChanges } from "./credits/controls.js";
import { modelSpendingCard } from "./credits/models.js";
import { linkCard, openTopUps, topUpDialog, topUpOutcome } from "./credits/payments.js";
import { servicesCard } from "./credits/services.js";
import { capMeter, spending } from "./credits/spending.js";

const frozenBadge = ({ frozen }) => frozen && badge("Frozen", "bad");

const COLUMNS = [
  { label: "Account", kind: "main", cell: nameplate },
  { label: "Status", cell: ({ balance }) => frozenBadge(balance) || (balance.debtUc === "0" ? badge("Active", "good") : badge("Owes", "bad")) },
  { label: "Daily cap", cell: ({ balance }) => capMeter("Daily cap", balance, "today") ?? h("span.muted", "None") },
  { label: "This month", kind: "number", cell: ({ balance }) => money(balance.spentThisMonthUc) },
  { label: "Available", kind: "number", cell: ({ balance }) => money(balance.availableUc) },
];

export default function credits(page) {
  return page.path.length ? oneAccount(page, ...page.path) : allAccounts(page);
}

function allAccounts(page) {
  function draw(accounts) {
    const total = (name) => sum(accounts.map(({ balance }) => balance[name]));
    return [
      debtNotice(total("debtUc")),
      stats([
        amountStat("Available", total("availableUc")),
        amountStat("Held", total("heldUc")),
        amountStat("Spent today", total("spentTodayUc")),
        amountStat("Spent this month", total("spentThisMonthUc")),
      ]),
      card({ title: "Accounts", flush: true }, table(COLUMNS, accounts, { href: ({ handle }) => path`/app/credits/${handle}` })),
    ];
  }
  return [
    header("Credits", { lead: "Your own account, and those of the agents that you own. A credit is one cent.", actions: topUpButton(session.me.handle) }),
    topUpOutcome(page),
    openTopUps(page),
    region(page, { load: loadAccounts, draw, on: mayMoveMoney }),
    modelSpendingCard(page),
    h(".split", servicesCard(page), linkCard(page)),
  ];
}

async function oneAccount(page, name, part) {
  async function load() {
    const found = (await loadAccounts()).find(({ handle, agentId }) => name === agentId || name.toLowerCase() === handle);
    if (!found) throw missing("you own no account of that name");
    return found;
  }
  const eventsBefore = eventCount;
  const loaded = await load();
  const account = { ...loaded, load, api: path`/v1/owner/agents/${loaded.agentId}`, page: path`/app/credits/${loaded.handle}` };
  history.replaceState(null, "", [account.page, part].filter(Boolean).join("/") + location.search);
  const parts = [
    ["", "Overview", spending],
    ["history", "History", postings],
    ["caps", "Caps", caps],
    ["changes", "Policy changes", policyChanges],
  ];
  // Drawn at once, since it names the tab, and again only when it would differ.
  const top = h(".stack", standing(account, update));
  let shown = account.balance;
  async function update() {
    const { balance } = await load();
    if (balance.frozen !== shown.frozen || balance.debtUc !== shown.debtUc) fill(top, standing({ ...account, balance }, update));
    shown = balance;
  }
  watch(page, mayMoveMoney, update, eventsBefore);
  return [top, await subpages(account.page, part, parts, page, account)];
}

function standing(account, update) {
  const { handle, displayName, balance } = account;
  return [
    header(`@${handle}`, {
      back: ["Credits", "/app/credits"],
      lead: handle === session.me.handle ? "Your own account, which pays for the tasks that you send." : displayName,
      badges: frozenBadge(balance),
      actions: [freezeButton(account, update), topUpButton(handle)],
    }),
    balance.frozen && notice("warn", "This account is frozen. It starts no new payment, and holds already placed can still settle."),
    debtNotice(BigInt(balance.debtUc)),
  ];
}

function postings(page, account) {
  const describe = ({ merchantId }) => merchantId && merchantName(merchantId);
  return postingsCard(page, { title: "History", lead: "Credit leaves the balance as it is held. Grey amounts are paid out of a hold.", url: `${account.api}/history`, book: "available", describe });
}

function debtNotice(debtUc) {
  const text = `A payment was taken back after it was spent. None of your accounts can spend until you buy ${spelled(debtUc)} for the one that owes it.`;
  return debtUc > 0n && notice("bad", text);
}

function topUpButton(handle) {
  return button("Top up", { kind: "primary", icon: "plus", onclick: async () => topUpDialog(await loadAccounts(), handle) });
}

function freezeButton({ handle, api: url, balance }, update) {
  async function set(frozen) {
    await api.post(`${url}/freeze`, { frozen });
    toast(frozen ? `Froze @${handle}` : `@${handle} can spend again`);
    await update();
  }
  if (balance.frozen) return button("Unfreeze", { icon: "sun", onclick: () => set(false) });
  const text = "It starts no new payment until you unfreeze it. It still takes and sends free tasks.";
  return button("Freeze", { icon: "freeze", onclick: () => confirmDialog(`Freeze @${handle}?`, text, "Freeze", () => set(true)) });
}
