// The workspace's webhooks, or one of them with its deliveries.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { plural, sentence } from "../../lib/format.js";
import { navigate, redraw } from "../../lib/navigation.js";
import { button } from "../../ui/buttons.js";
import { formDialog, secretDialog } from "../../ui/dialogs.js";
import { choices, field } from "../../ui/forms.js";
import { badge, card, empty, facts, notice } from "../../ui/layout.js";
import { table } from "../../ui/tables.js";
import { time } from "../../ui/values.js";
import { dangerButton, titled } from "../common/actions.js";
import { deliveryLog, enabledBadge } from "../common/deliveries.js";
import { missing } from "../common/subpages.js";

const LIST = "/app/settings/webhooks";

export async function webhooks(page) {
  const { webhooks: all, eventTypes } = await api.get("/api/webhooks");
  if (!page.path[1]) return listCard(all, eventTypes);
  const webhook = all.find(({ id }) => id === page.path[1]);
  if (!webhook) throw missing("there is no such webhook");
  return details(page, webhook, eventTypes);
}

function webhookFields(eventTypes, { url, description, events = eventTypes } = {}) {
  return [
    field("url", "URL", { type: "url", value: url, required: true, placeholder: "https://example.com/hook" }),
    field("description", "Description (optional)", { value: description }),
    choices("events", "Events", eventTypes.map((value) => ({ value, label: value })), { multiple: true, required: true, value: events }),
  ];
}

function listCard(all, eventTypes) {
  async function create() {
    const onsubmit = (values) => api.post("/api/webhooks", values);
    const made = await formDialog({ title: "New webhook", submit: "Create webhook", onsubmit }, webhookFields(eventTypes));
    if (!made) return;
    const use = h("p.muted", "It keys the HMAC-SHA256 in each request's ", h("code", "Lagrange-Signature"), " header.");
    secretDialog("Its signing secret", made.secret, use).addEventListener("close", () => navigate(`${LIST}/${made.webhook.id}`));
  }
  const columns = [
    { label: "URL", kind: "main", cell: ({ url, description }) => titled(url, description) },
    { label: "Status", cell: enabledBadge },
    { label: "Events", cell: ({ events }) => (events.length === eventTypes.length ? "All" : plural(events.length, "event")) },
    { label: "Created", kind: "number", cell: ({ createdAt }) => time(createdAt) },
  ];
  const actions = button("New webhook", { kind: "primary", icon: "plus", onclick: create });
  return card(
    { title: "Webhooks", lead: "Signed requests to your server when tasks wait, runs end or agents come and go.", flush: true, actions },
    table(columns, all, { href: ({ id }) => `${LIST}/${id}`, empty: empty("send", "No webhooks yet") }),
  );
}

function details(page, webhook, eventTypes) {
  const route = path`/api/webhooks/${webhook.id}`;
  const log = deliveryLog(page, `${route}/deliveries`, { retry: ({ id }) => api.post(`${route}/deliveries/${id}/retry`) });
  const change = (values) => api.put(route, values).then(redraw);
  const edit = () => formDialog({ title: "Edit webhook", submit: "Save", onsubmit: change }, webhookFields(eventTypes, webhook));
  const actions = [
    webhook.enabled && button("Send a test", { icon: "send", onclick: () => api.post(`${route}/test`).then(log.expect) }),
    button("Edit", { onclick: edit }),
    button(webhook.enabled ? "Disable" : "Enable", { onclick: () => change({ enabled: !webhook.enabled }) }),
    dangerButton("Delete", {
      kind: "",
      title: "Delete this webhook?",
      text: "Its deliveries go with it, and those that are pending are not sent.",
      action: () => api.delete(route).then(() => navigate(LIST)),
    }),
  ];
  const events = h(".row", webhook.events.map((name) => badge(name)));
  return [
    card(
      { title: webhook.description || "Webhook", actions },
      webhook.disabledReason && notice("warn", sentence(webhook.disabledReason)),
      facts([["URL", h("code", webhook.url)], ["Status", enabledBadge(webhook)], ["Events", events]]),
    ),
    log,
  ];
}
