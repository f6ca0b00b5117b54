// The person's API keys, in all their workspaces.

import { h } from "../../lib/dom.js";
import { capitalized } from "../../lib/format.js";
import { session } from "../../lib/session.js";
import { codeBlock } from "../../ui/buttons.js";
import { secretDialog } from "../../ui/dialogs.js";
import { choices } from "../../ui/forms.js";
import { credentialsCard, LAST_USED } from "../common/credentials.js";
import { grantableRoles } from "./roles.js";

export function keys(page) {
  const example = `curl -H "Authorization: Bearer $KEY" ${session.publicUrl}/api/runs`;
  return credentialsCard(page, {
    title: "API keys",
    lead: "A key acts as you in one workspace. It cannot approve spending or change caps.",
    noun: "key",
    url: "/api/keys",
    rowsOf: (reply) => reply.keys,
    columns: [{ label: "Workspace", cell: (key) => h("span.party", key.workspace) }, { label: "Role", cell: (key) => capitalized(key.role) }, LAST_USED],
    fields: () => choices("role", "Role", grantableRoles(), { value: session.me.workspace.role }),
    reveal: ({ key }) => secretDialog("Your new key", key, h("h3", "Use it like this"), codeBlock(example)),
  });
}
