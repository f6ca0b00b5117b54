// A card of tokens or keys. Each is shown once, as it is made.

import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { button } from "../../ui/buttons.js";
import { formDialog } from "../../ui/dialogs.js";
import { field } from "../../ui/forms.js";
import { card, empty } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { table } from "../../ui/tables.js";
import { time } from "../../ui/values.js";
import { dangerButton, once } from "./actions.js";

export const LAST_USED = { label: "Last used", cell: (each) => time(each.lastUsed) };

/** `url` lists, makes and revokes them. `rowsOf` reads the list's reply, and `reveal` shows a new one's secret. */
export function credentialsCard(page, { title, lead, noun, url, rowsOf, columns, fields = () => [], reveal }) {
  async function create() {
    const headers = once();
    const label = field("label", "Label", { hint: "Where it is used, so that you know which to revoke.", maxlength: 200 });
    const onsubmit = (values) => api.post(url, values, headers);
    const made = await formDialog({ title: `New ${noun}`, submit: `Create ${noun}`, onsubmit }, label, fields());
    if (!made) return;
    list.refresh();
    reveal(made);
  }
  const revoke = (each) =>
    dangerButton("Revoke", {
      title: `Revoke ${each.label || each.prefix}?`,
      text: `Whatever uses this ${noun} stops working at once.`,
      action: () => api.delete(`${url}/${each.id}`, undefined, once()).then(list.refresh),
    });
  const allColumns = [
    { label: "Label", kind: "main", cell: (each) => h("span.truncate", each.label || "Unlabelled") },
    { label: "Starts with", cell: (each) => h("code", each.prefix) },
    ...columns,
    { label: "Created", cell: (each) => time(each.createdAt) },
    { kind: "actions", cell: revoke },
  ];
  const list = region(page, {
    load: () => api.get(url),
    draw: (reply) => table(allColumns, rowsOf(reply), { empty: empty("key", `No ${noun}s yet`) }),
  });
  return card({ title, lead, flush: true, actions: button(`New ${noun}`, { icon: "plus", onclick: create }) }, list);
}
