// Buttons and forms that change something, say so, and show the result.

import { randomKey } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { button } from "../../ui/buttons.js";
import { confirmDialog } from "../../ui/dialogs.js";
import { FieldError, form } from "../../ui/forms.js";
import { card, notice } from "../../ui/layout.js";
import { toast } from "../../ui/toasts.js";

/** Headers for one intention. Make them as its form opens, so that a retry after a lost reply does nothing twice. */
export const once = () => ({ "Idempotency-Key": randomKey() });

/** For a call whose bad input can only be that one field. */
export const blame = (name) => (error) => {
  throw error.status === 400 ? new FieldError(name, error.message) : error;
};

/** A card whose form is saved in place. */
export function settingsCard({ title, lead, submit = "Save", done = "Saved", actions, save }, ...fields) {
  async function onsubmit(values) {
    await save(values);
    toast(done);
  }
  return card({ title, lead }, form({ submit, actions, onsubmit }, fields));
}

/** A red button that asks `title` first. */
export function dangerButton(label, { title, text, action, kind = "small" }) {
  return button(label, { kind: `danger ${kind}`, onclick: () => confirmDialog(title, text, label, action) });
}

/** A name, with a quieter line under it. */
export const titled = (title, subtitle) => [
  h("span.truncate", title),
  subtitle && h("span.truncate.muted.small", subtitle),
];

export function switchedOff(feature, ...flags) {
  const named = flags.map((flag, place) => [place > 0 && " and ", h("code", flag)]);
  return notice("info", `${feature} is off on this node. Its operator switches it on with `, named, ".");
}
