// The person's own Telegram bot: its token, pairing it with a chat, and how much it says.

import { api } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { button, copyable } from "../../ui/buttons.js";
import { choices, field, form } from "../../ui/forms.js";
import { card, externalLink, facts, notice } from "../../ui/layout.js";
import { toast } from "../../ui/toasts.js";
import { time } from "../../ui/values.js";
import { dangerButton, settingsCard, switchedOff } from "../common/actions.js";

const ROUTE = "/api/settings/telegram";
const LEVELS = [
  { value: "questions", label: "Questions", hint: "Only what waits for you." },
  { value: "milestones", label: "Milestones", hint: "Also agents' notices, and the end of each run that you start." },
];

export async function telegram() {
  const element = h(".stack.narrow");
  function show(view) {
    if (!view.available) return fill(element, switchedOff("Telegram", "--telegram"));
    return fill(element, view.connected ? [botCard(view, show), view.paired && levelCard(view)] : tokenCard(show));
  }
  return show(await api.get(ROUTE));
}

function tokenCard(show) {
  const onsubmit = async (values) => show(await api.put(ROUTE, values));
  const hint = ["Send ", h("code", "/newbot"), " to ", externalLink("https://t.me/BotFather", "@BotFather"), " to get one. It is stored encrypted."];
  return card(
    { title: "Connect a bot", lead: "Answer and approve from your phone, through a bot of your own." },
    form({ submit: "Connect", onsubmit }, field("token", "Bot token", { type: "password", required: true, autocomplete: "off", hint })),
  );
}

function botCard(view, show) {
  const { bot, paired, pairedWith, mutedUntil, problem, pairing } = view;
  const reload = async () => show(await api.get(ROUTE));
  const pair = async () => show({ ...view, pairing: await api.post(`${ROUTE}/pair`) });
  async function test() {
    const { delivered, error } = await api.post(`${ROUTE}/test`);
    if (!delivered) throw new Error(error);
    toast("The test is delivered.");
  }
  const disconnect = dangerButton("Disconnect", {
    kind: "",
    title: `Disconnect @${bot}?`,
    text: "The node forgets its token, and sends it nothing more.",
    action: () => api.delete(ROUTE).then(reload),
  });
  const next = paired ? button("Send a test", { icon: "send", onclick: test }) : button(pairing ? "Get a new code" : "Pair a chat", { onclick: pair });
  return card(
    { title: "Your bot" },
    problem && notice("warn", sentence(problem)),
    facts([["Bot", `@${bot}`], ["Paired with", paired ? pairedWith || "Your chat" : "Nobody yet"], ["Mute ends", mutedUntil && time(mutedUntil)]]),
    pairing && pairingSteps(pairing, show),
    h(".row", next, disconnect),
  );
}

function pairingSteps({ url, code }, show) {
  async function onclick() {
    const view = await api.get(ROUTE);
    if (!view.paired) throw new Error("The bot has not had the code yet.");
    show(view);
  }
  return notice(
    "info",
    h(
      ".stack",
      h("p", "Open the bot and press Start, or send it ", copyable(`/start ${code}`), " within 10 minutes."),
      h(".row", button("Open Telegram", { kind: "primary", icon: "external", href: url, target: "_blank", rel: "noopener" }), button("I have pressed Start", { onclick })),
    ),
  );
}

function levelCard({ level }) {
  return settingsCard({ title: "What it sends", save: (values) => api.put(`${ROUTE}/level`, values) }, choices("level", "Level", LEVELS, { value: level }));
}
