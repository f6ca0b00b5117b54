// The models and APIs that the operator has added.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { button } from "../../ui/buttons.js";
import { formDialog } from "../../ui/dialogs.js";
import { field } from "../../ui/forms.js";
import { badge, card, empty } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { table } from "../../ui/tables.js";
import { dangerButton, titled } from "../common/actions.js";

const SERVICES = "/api/node/services";
const FORMATS = [["openai", "OpenAI, or compatible"], ["anthropic", "Anthropic"], ["http", "Any HTTP API"]];

export function addedServicesCard(page) {
  const onsubmit = (values) => api.post(SERVICES, values);
  const add = () => formDialog({ title: "Add a service", submit: "Add", onsubmit }, serviceFields()).then(list.refresh);
  const remove = ({ name }) =>
    dangerButton("Remove", {
      title: `Remove ${name}?`,
      text: "Its key is forgotten, and agents can no longer call it.",
      action: () => api.delete(path`/api/node/services/${name}`).then(list.refresh),
    });
  const columns = [
    { label: "Service", kind: "main", cell: ({ name, url }) => titled(`/s/${name}`, url) },
    { label: "Format", cell: ({ format }) => badge(format) },
    { label: "Key", cell: ({ hasKey }) => (hasKey ? "Set" : h("span.muted", "None")) },
    { label: "Prices", cell: ({ prices }) => h("span.truncate", prices.join("; ") || "List prices") },
    { kind: "actions", cell: remove },
  ];
  const list = region(page, {
    load: () => api.get(SERVICES),
    draw: ({ services }) => table(columns, services.map((each) => ({ id: each.name, ...each })), { empty: empty("coin", "No services yet") }),
  });
  const lead = "Agents call these under their run's budget, and never see the key.";
  return card({ title: "Models and APIs", lead, flush: true, actions: button("Add a service", { icon: "plus", onclick: add }) }, list);
}

function serviceFields() {
  const lines = (typed) => typed.split("\n").map((line) => line.trim()).filter(Boolean);
  const pricesHint = "One a line: my-model=0.5,1.5 in dollars for a million tokens in and out, or GET /search=0.005 in dollars a call. Known models need none.";
  return [
    field("name", "Name", { required: true, maxlength: 63, hint: "One that exists is replaced." }),
    field("format", "Format", { type: "select", options: FORMATS }),
    field("url", "Base URL", { type: "url", required: true, placeholder: "https://api.openai.com/v1" }),
    field("key", "Key", { type: "password", autocomplete: "off", hint: "It is stored encrypted, and never shown again." }),
    field("keyHeader", "Header for the key", { hint: "Leave it empty for the format's usual one." }),
    field("prices", "Prices", { type: "textarea", parse: lines, hint: pricesHint }),
  ];
}
