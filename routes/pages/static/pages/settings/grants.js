// The apps that the person has let in by OAuth.

import { api, path } from "../../lib/api.js";
import { card, empty } from "../../ui/layout.js";
import { paged, table } from "../../ui/tables.js";
import { party, time } from "../../ui/values.js";
import { dangerButton, titled } from "../common/actions.js";

export function grantsCard(page) {
  const revoke = ({ id, clientName }) =>
    dangerButton("Revoke", {
      title: `Revoke ${clientName}?`,
      text: "Its tokens stop working at once.",
      action: () => api.delete(path`/api/me/grants/${id}`).then(list.refresh),
    });
  const columns = [
    { label: "App", kind: "main", cell: ({ clientName, redirectUri }) => titled(clientName, redirectUri) },
    { label: "Acts as", cell: ({ actsAs }) => party(actsAs) },
    { label: "Connected", cell: ({ createdAt }) => time(createdAt) },
    { kind: "actions", cell: revoke },
  ];
  const list = paged(page, {
    async load(cursor) {
      const { grants, nextCursor } = await api.get("/api/me/grants", { cursor });
      return { rows: grants, next: nextCursor };
    },
    draw: (grants) => table(columns, grants, { empty: empty("link", "No connected apps", "An MCP client shows here once you have let it in.") }),
  });
  return card({ title: "Connected apps", flush: true }, list);
}
