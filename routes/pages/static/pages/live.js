// Live: the graph of addresses beside the activity feed.

import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { listen } from "../lib/events.js";
import { number } from "../lib/format.js";
import { hasRole } from "../lib/session.js";
import { card, header, stats } from "../ui/layout.js";
import { region, watch } from "../ui/regions.js";
import { composeButton } from "./inbox/compose.js";
import { feed } from "./live/feed.js";
import { firstAgent } from "./live/first-agent.js";
import { graphView } from "./live/graph.js";

const RESHAPING = new Set(["task", "delivered", "status", "input", "presence", "address"]);

const agentsOf = (graph) => graph.addresses.filter(({ kind, external }) => !external && kind !== "human");

export default async function live(page) {
  let graph = await api.get("/api/graph");
  const view = graphView(page);
  const summary = region(page, { load: () => figures(graph), draw: stats });
  view.show(graph);
  listen("activity", view.animate, page.signal);
  watch(page, ({ kind }) => RESHAPING.has(kind), async () => {
    graph = await api.get("/api/graph");
    view.show(graph);
    summary.refresh();
  });

  const agents = agentsOf(graph);
  const isNew = agents.length <= 1 && !agents[0]?.online && !graph.tasks.length && hasRole("member");
  return [
    header("Live", { lead: "Who is online, and what is moving between them.", actions: composeButton() }),
    isNew ? firstAgent(page, agents[0]?.handle) : summary,
    h(".split.live", view, card({ title: "Activity", flush: true }, feed(page))),
  ];
}

function figures(graph) {
  const agents = agentsOf(graph);
  const inState = (pattern) => number(graph.tasks.filter(({ state }) => pattern.test(state)).length);
  return [
    ["Agents online", `${number(agents.filter(({ online }) => online).length)} of ${number(agents.length)}`],
    ["Tasks at work", inState(/WORKING/)],
    ["Waiting for an answer", inState(/REQUIRED/)],
    ["In mailboxes", number(agents.reduce((sum, { waiting }) => sum + waiting, 0))],
  ];
}
