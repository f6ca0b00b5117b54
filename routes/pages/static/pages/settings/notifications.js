// Where the person hears that something waits for them.

import { api } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { capitalized, sentence } from "../../lib/format.js";
import { redraw } from "../../lib/navigation.js";
import { session } from "../../lib/session.js";
import { button } from "../../ui/buttons.js";
import { field } from "../../ui/forms.js";
import { card, facts, notice } from "../../ui/layout.js";
import { settingsCard } from "../common/actions.js";

const ROUTE = "/api/settings/notifications";

export async function notifications() {
  const { email, emailProblem, slackWebhook, slackProblem } = await api.get(ROUTE);
  const saveSlack = (values) => api.put(ROUTE, values).then(redraw);
  const remove = slackWebhook && button("Remove", { kind: "danger", onclick: () => saveSlack({ slackWebhook: null }) });
  return h(
    ".stack.narrow",
    settingsCard(
      { title: "Email", lead: "Each question comes with a link that answers it.", save: (values) => api.put(ROUTE, values) },
      emailProblem && notice("warn", sentence(emailProblem)),
      field("email", `Email ${session.me.email} when something waits for me`, { type: "checkbox", checked: email }),
    ),
    settingsCard(
      { title: "Slack", lead: "Notices go to the channel of an incoming webhook.", submit: "Save webhook", actions: remove, save: saveSlack },
      slackProblem && notice("warn", sentence(slackProblem)),
      slackWebhook && facts([["In use", h("code", slackWebhook)]]),
      field("slackWebhook", "Webhook URL", { type: "url", required: true, autocomplete: "off", placeholder: "https://hooks.slack.com/services/…" }),
    ),
    trialCard(),
  );
}

function trialCard() {
  const outcome = h(".stack", { role: "status" });
  async function onclick() {
    const { results } = await api.post(`${ROUTE}/test`);
    const line = ({ channel, delivered, error }) => notice(delivered ? "good" : "warn", `${capitalized(channel)}: `, delivered ? "delivered." : sentence(error));
    fill(outcome, results.map(line));
  }
  return card({ title: "Try them", lead: "Sends a test by email and to Slack.", actions: button("Send a test", { icon: "send", onclick }) }, outcome);
}
