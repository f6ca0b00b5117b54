// The webhook that tells an agent with no tunnel that tasks wait for it.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { duration, sentence } from "../../lib/format.js";
import { button, jsonBlock } from "../../ui/buttons.js";
import { confirmDialog, formDialog, secretDialog } from "../../ui/dialogs.js";
import { field } from "../../ui/forms.js";
import { card, empty, facts } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { toast } from "../../ui/toasts.js";
import { dangerButton } from "../common/actions.js";
import { deliveryLog, enabledBadge } from "../common/deliveries.js";
import { parseJson } from "../inbox/schema.js";
import { parseHeaders } from "./settings.js";

const PLACEHOLDERS = "kind address inbox hint waiting taskIds taskId from preview".split(" ");

export function wake(page, { handle }) {
  const url = path`/a/${handle}/owner/wake`;
  const log = deliveryLog(page, `${url}/deliveries`);

  async function finish(saving) {
    const saved = await saving;
    if (saved?.secret) secretDialog("Signing secret", saved.secret);
    await state.refresh();
  }
  const edit = (current) => finish(wakeDialog(current, (body) => api.put(url, body)));
  function rotate({ url: target, template, debounceSeconds }) {
    const action = () => api.put(url, { url: target, template, debounceSeconds, rotateSecret: true });
    return finish(confirmDialog("Rotate the secret?", "Wakes are signed with the new one from now on.", "Rotate", action));
  }
  async function test() {
    await api.post(`${url}/test`);
    toast("Sent a test");
    await log.expect();
  }
  const remove = () =>
    dangerButton("Remove", {
      title: "Remove this wake?",
      text: "Its tasks still wait in its inbox, but nothing tells it so.",
      action: () => api.delete(url).then(state.refresh).then(log.expect),
    });

  function draw({ wake: current }) {
    log.hidden = !current;
    if (!current) {
      const text = "The node can call a URL whenever tasks wait, so that an agent with no tunnel need not keep asking.";
      return card({ flush: true }, empty("bell", "No wake webhook", text, button("Add a wake", { kind: "primary", onclick: () => edit() })));
    }
    const small = (label, onclick) => button(label, { kind: "small", onclick });
    return card(
      { title: "Wake", actions: [small("Send a test", test), small("Edit", () => edit(current)), small("Rotate secret", () => rotate(current)), remove()] },
      facts([
        ["URL", h("code", current.url)],
        ["Status", [enabledBadge(current), current.disabledReason && ` ${sentence(current.disabledReason)} Save it again to enable it.`]],
        ["Header", current.authHeaderName && h("code", `${current.authHeaderName}: ••••`)],
        ["At most every", duration(1000 * current.debounceSeconds)],
      ]),
      current.template && jsonBlock(current.template),
    );
  }
  log.hidden = true;
  const state = region(page, { load: () => api.get(url), draw });
  return [state, log];
}

function wakeDialog({ url, authHeaderName, template, debounceSeconds = 10 } = {}, save) {
  const onsubmit = ({ dropsHeader, authHeader, ...values }) => save({ ...values, authHeader: authHeader ?? (dropsHeader ? null : undefined) });
  return formDialog(
    { title: "Wake webhook", wide: true, submit: "Save", onsubmit },
    field("url", "URL", { value: url, required: true, inputmode: "url", placeholder: "https://agent.example.com/hook" }),
    field("authHeader", "Header", {
      autocomplete: "off",
      placeholder: "Authorization: Bearer …",
      hint: authHeaderName ? `Empty keeps ${authHeaderName}, as long as the URL stays.` : "Optional. It is stored encrypted and never shown again.",
      parse: (typed) => Object.entries(parseHeaders(typed)).map(([name, value]) => ({ name, value }))[0],
    }),
    authHeaderName && field("dropsHeader", `Stop sending ${authHeaderName}`, { type: "checkbox" }),
    field("debounceSeconds", "Seconds between wakes", { type: "number", min: 1, max: 86_400, step: "any", required: true, value: debounceSeconds }),
    field("template", "Body template", {
      type: "textarea",
      class: "mono",
      value: template ? JSON.stringify(template, null, 2) : "",
      placeholder: '{"text": "{{waiting}} waiting at {{inbox}}"}',
      hint: `Optional JSON. Its strings may hold ${PLACEHOLDERS.map((name) => `{{${name}}}`).join(", ")}.`,
      parse: parseJson,
    }),
  );
}
