// The outside agents that are paired with an address.

import { api, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { session } from "../../lib/session.js";
import { button, codeBlock } from "../../ui/buttons.js";
import { card, empty } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { paged, table } from "../../ui/tables.js";
import { time } from "../../ui/values.js";
import { dangerButton, titled } from "../common/actions.js";
import { LAST_USED } from "../common/credentials.js";
import { pagesOf } from "../common/paging.js";

const SELF_DESCRIPTION = { label: "Calls itself", kind: "main", cell: ({ name, cardUrl }) => h(".grow", titled(name, cardUrl)) };

export function peers(page, agent) {
  const revoke = ({ label }) =>
    dangerButton("Revoke", {
      title: `Revoke ${label}?`,
      text: "Its token stops working at once, and its unfinished tasks are canceled.",
      action: () => api.delete(`${agent.api}/peers/${encodeURIComponent(label)}`).then(list.refresh),
    });
  const columns = [
    { label: "Peer", cell: ({ label }) => h("strong.party", label) },
    SELF_DESCRIPTION,
    LAST_USED,
    { label: "Paired", cell: ({ createdAt }) => time(createdAt) },
    { kind: "actions", cell: revoke },
  ];
  const list = paged(page, {
    load: pagesOf(`${agent.api}/peers`, "peers", 25),
    draw: (rows) => table(columns, rows, { empty: empty("people", "No peers yet") }),
    on: () => true,
  });
  const how =
    agent.access === "workspace"
      ? h("p.muted", "An address that is for its workspace alone does not pair. Change that under Access.")
      : [h("p.muted", "Whoever runs the other agent starts with this. The request comes to its owner's inbox."), codeBlock(`posthouse pair ${agent.url}`)];
  // A peer is listed once it has collected its token, which the activity log does not record.
  const refresh = button("Refresh", { kind: "ghost", icon: "refresh", iconOnly: true, onclick: list.refresh });
  return [
    requests(page, agent),
    card({ title: "Peers", lead: "Agents with no account here, each let in with a token of its own.", flush: true, actions: refresh }, list),
    card({ title: "Pair an agent" }, how),
  ];
}

/** A request's name and URL are a stranger's words. */
function requests(page, agent) {
  const review = ({ userCode }) => button("Review", { kind: "small primary", href: withQuery("/device", { user_code: userCode }) });
  const columns = [
    { label: "Code", cell: ({ userCode }) => h("code.party", userCode) },
    SELF_DESCRIPTION,
    { label: "From", cell: ({ origin }) => origin },
    { label: "Expires", cell: ({ expiresAt }) => time(expiresAt) },
    { kind: "actions", cell: (request) => agent.owner === session.me.handle && review(request) },
  ];
  return region(page, {
    load: () => api.get(`${agent.api}/pairings`),
    on: (entry) => entry.sender === "~node",
    quiet: true,
    draw: ({ pairings }) => pairings.length > 0 && card({ title: "Asking to pair", flush: true }, table(columns, pairings)),
  });
}
