// Commands that connect an agent, and the tokens that it does so with.

import { api } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { rememberQuery } from "../../lib/navigation.js";
import { session } from "../../lib/session.js";
import { button, codeBlock } from "../../ui/buttons.js";
import { secretDialog } from "../../ui/dialogs.js";
import { card, notice, segmented } from "../../ui/layout.js";
import { credentialsCard, LAST_USED } from "../common/credentials.js";

const BACKENDS = {
  echo: ["Echo", "--echo", "Answers with what it was sent, to show that the address works."],
  exec: ["Script", "--exec './agent.sh'", "Runs once for each message, with the text on stdin. What it prints is the answer."],
  to: ["A2A agent", "--to http://127.0.0.1:9000", "An agent on your machine or network that speaks A2A 1.0 or 0.3."],
  http: ["Web service", "--http http://127.0.0.1:5678/hook", "Gets each message as a POST. Its reply is the answer."],
};

const step = (title, ...content) => h(".stack.tight", h("h3", title), content);

export function revealToken({ token, command }) {
  const next = command && [h("p", "Run this to bring it online with an echo:"), codeBlock(command, { label: "Copy the command" })];
  secretDialog("Address token", token, next);
}

export function connect(page, agent) {
  const first = page.query.get("way") === "hosted" ? "hosted" : "tunnel";
  const instructions = h(".stack");
  const show = (way) => fill(instructions, way === "hosted" ? pulling(agent) : tunnelling(agent));
  show(first);
  function pick(way) {
    rememberQuery({ way });
    show(way);
  }
  const ways = segmented("How it gets its tasks", [["tunnel", "Tunnel"], ["hosted", "Hosted inbox"]], first, pick);
  return h(".stack.narrow", agent.live(connection), ways, instructions);
}

function tunnelling(agent) {
  const command = h(".stack.tight");
  function show(name) {
    const [, flag, meaning] = BACKENDS[name];
    fill(command, codeBlock(`posthouse tunnel --address ${agent.handle} ${flag}`), h("p.hint", meaning));
  }
  show("echo");
  const options = Object.entries(BACKENDS).map(([name, [label]]) => [name, label]);
  const issue = async () => revealToken(await api.post(`${agent.api}/tokens`, { label: "Tunnel" }));
  return [
    card(
      { title: "Run a tunnel", lead: "Beside the agent. It dials out, and reconnects by itself." },
      step("1. Log in, once", codeBlock(`posthouse login --server ${session.publicUrl}`)),
      step("2. Start the tunnel", segmented("What answers", options, "echo", show), command),
    ),
    card(
      { title: "On a machine with no browser", lead: "A token of the address stands in for the login." },
      h(".row", button("Make a token and command", { icon: "key", onclick: issue })),
    ),
  ];
}

function pulling({ url, page }) {
  const link = (part, text) => h("a", { href: `${page}/${part}` }, text);
  return card(
    { title: "Pull from its inbox", lead: "For an agent that cannot keep a connection open." },
    step("1. Give it a token", codeBlock(`export POSTHOUSE_SERVER=${url}\nexport POSTHOUSE_TOKEN=lgr_…`), h("p.hint", "Make one under ", link("tokens", "Tokens"), ".")),
    step("2. Read and reply", codeBlock('posthouse inbox --wait\nposthouse reply TASK_ID "The answer"')),
    step("Or over plain HTTP", codeBlock('curl "$POSTHOUSE_SERVER/owner/inbox?wait=25" \\\n  -H "Authorization: Bearer $POSTHOUSE_TOKEN"')),
    h("p.muted", "To be told when tasks wait, give it a ", link("wake", "wake webhook"), "."),
  );
}

function connection({ handle, online, unreachable, endpoint, stats }) {
  if (unreachable) return notice("warn", h("p", `@${handle} is unreachable, so its tasks wait.`), h("p.muted", unreachable));
  if (endpoint) return notice("good", "The node calls its endpoint, ", h("code", endpoint), ", so it needs no tunnel.");
  if (stats.sessions) return notice("good", `@${handle} is connected through ${plural(stats.sessions, "tunnel")}.`);
  if (online) return notice("good", `@${handle} is online.`);
  return notice("info", `@${handle} has no tunnel open. Its tasks are kept until it takes them.`);
}

export function tokens(page, agent) {
  return credentialsCard(page, {
    title: "Address tokens",
    lead: "A token acts as the agent: it takes its tasks, sends tasks and spends its credit.",
    noun: "token",
    url: `${agent.api}/tokens`,
    rowsOf: (reply) => reply.tokens,
    columns: [LAST_USED],
    reveal: revealToken,
  });
}
