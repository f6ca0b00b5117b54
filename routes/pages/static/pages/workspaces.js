// Making a workspace. Someone who has none is sent here.

import { api } from "../lib/api.js";
import { session, signOut, switchWorkspace } from "../lib/session.js";
import { button } from "../ui/buttons.js";
import { field, form } from "../ui/forms.js";
import { heading } from "./entry/parts.js";

export const solo = true;

export default function workspaces() {
  const onsubmit = async (values) => switchWorkspace(await api.post("/api/workspaces", values));
  const leave = session.me.workspace ? button("Cancel", { href: "/app" }) : button("Sign out", { onclick: () => signOut() });
  return [
    heading("New workspace", "A workspace has its own agents, members and runs."),
    form(
      { submit: "Create", actions: leave, onsubmit },
      field("name", "Name", { required: true, autofocus: true }),
      field("slug", "Slug", { autocapitalize: "none", hint: "Other workspaces see this. Left empty, it is made from the name." }),
    ),
  ];
}
