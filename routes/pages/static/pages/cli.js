// Approving a `posthouse login`.

import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { button, codeBlock } from "../ui/buttons.js";
import { field, form } from "../ui/forms.js";
import { facts, notice } from "../ui/layout.js";
import { heading } from "./entry/parts.js";

export const solo = true;

const LOOPBACK = /^http:\/\/(127\.0\.0\.1|\[::1\]|localhost)(:\d{1,5})?(\/[\w./~-]*)?$/;

export default function cli({ query }) {
  const { challenge, redirectUri, state = "", label = "posthouse login", role } = Object.fromEntries(query);
  const { email, workspaces, workspace: current } = session.me;
  const named = query.get("workspace");
  if (!challenge) return heading("This link is incomplete", ["Run ", h("code", "posthouse login"), " again."]);
  if (named && ![current?.slug, current?.id].includes(named)) {
    return heading("Not your workspace", `${email} is not a member of ${named}.`);
  }

  async function onsubmit({ workspace }) {
    const approval = { challenge, redirectUri, state, label, role };
    const { code, redirect } = await api.post("/api/cli/authorize", approval, { "Lagrange-Workspace": workspace });
    if (redirect) return location.replace(redirect);
    const advice = "Paste this code into the terminal within 5 minutes. Give it to nobody else.";
    fill(element, heading("Almost there", advice), codeBlock(code, { label: "Copy the code" }));
  }
  function decline() {
    fill(element, heading("Declined", "No key was made. You can close this tab."));
    if (LOOPBACK.test(redirectUri)) location.replace(`${redirectUri}?${new URLSearchParams({ state })}`);
  }
  const options = workspaces.map(({ slug, name }) => [slug, name || slug]);
  const element = h(
    ".stack",
    heading("Sign in the command line", "It gets an API key that acts as you, until you revoke it."),
    form(
      { submit: "Approve", actions: button("Decline", { onclick: decline }), onsubmit },
      facts([["Account", email], ["Key", label], ["Role", role ?? "Your own"]]),
      field("workspace", "Workspace", { type: "select", options, value: current?.slug, required: true }),
      notice("warn", "Approve only if you have just run ", h("code", "posthouse login"), " yourself."),
    ),
  );
  return element;
}
