// What the person's accounts have spent on models and APIs.

import { api, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { button } from "../../ui/buttons.js";
import { card, segmented } from "../../ui/layout.js";
import { region } from "../../ui/regions.js";
import { table } from "../../ui/tables.js";
import { money } from "../../ui/values.js";
import { mayMoveMoney, sum } from "../common/ledger.js";

const SPENDING = "/v1/owner/model-spending";

const GROUPS = {
  Agent: ({ handle }) => `@${handle}`,
  Model: ({ model, service }) => `${model} at ${service}`,
  Day: ({ day }) => day,
};

/** Days stay newest first. The others go dearest first. */
function totals(rows, by) {
  const groups = new Map();
  for (const row of rows) groups.set(GROUPS[by](row), [...(groups.get(GROUPS[by](row)) ?? []), row]);
  const names = ["calls", "inputTokens", "outputTokens", "costUc"];
  const summed = [...groups].map(([id, group]) => ({ id, ...Object.fromEntries(names.map((name) => [name, sum(group.map((row) => row[name]))])) }));
  return by === "Day" ? summed : summed.sort((a, b) => Number(b.costUc - a.costUc));
}

/** Shows nothing until there is a call. */
export function modelSpendingCard(page) {
  let by = "Agent";
  const count = (label, name) => ({ label, kind: "number", cell: (group) => number(Number(group[name])) });
  function regroup(picked) {
    by = picked;
    view.refresh();
  }
  function draw({ rows }) {
    const columns = [
      { label: by, kind: "main", cell: ({ id }) => h("span.truncate", id) },
      count("Calls", "calls"),
      count("Tokens in", "inputTokens"),
      count("Tokens out", "outputTokens"),
      { label: "Cost", kind: "number", cell: ({ costUc }) => money(costUc) },
    ];
    const actions = [
      segmented("Group by", Object.keys(GROUPS).map((name) => [name, name]), by, regroup),
      button("CSV", { title: "Download it by day, agent and model", icon: "download", href: withQuery(SPENDING, { format: "csv" }), download: true }),
    ];
    return rows.length > 0 && card({ title: "Models and APIs", lead: "The last 30 days.", flush: true, actions }, table(columns, totals(rows, by)));
  }
  const view = region(page, { load: async () => ({ ...(await api.get(SPENDING)), by }), draw, on: mayMoveMoney, quiet: true });
  return view;
}
