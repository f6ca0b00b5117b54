// The runs of a workspace, with search and filters.

import { api, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { duration, number, partyName, plural } from "../../lib/format.js";
import { costs } from "../../lib/money.js";
import { rememberQuery } from "../../lib/navigation.js";
import { badge, card, empty, header, segmented } from "../../ui/layout.js";
import { paged, searchBox, table } from "../../ui/tables.js";
import { isOpen, party, stateBadge, time } from "../../ui/values.js";
import { composeButton } from "../inbox/compose.js";

const FILTERS = ["q", "status", "participant", "waitingOn", "failures", "archived"];
const STATUSES = [["", "All"], ["running", "Running"], ["waiting", "Waiting"], ["done", "Done"], ["failed", "Failed"]];

export function runList(page) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, page.query.get(name) ?? ""]));
  const list = paged(page, {
    async load(cursor) {
      const { runs, nextCursor } = await api.get("/api/runs", { ...filters, cursor });
      return { rows: runs, next: nextCursor };
    },
    draw: (runs) => (runs.length ? runTable(runs) : nothing(filters)),
    on: (entry) => entry.runId,
  });
  const set = (name) => (value) => {
    filters[name] = value;
    rememberQuery(filters);
    list.restart();
  };
  const toggle = (label, name) =>
    h("label.row.muted", h("input", { type: "checkbox", checked: filters[name] === "true", onchange: ({ target }) => set(name)(target.checked) }), label);
  const byHandle = (label, name) => h(".by-handle", searchBox(label, filters[name], set(name)));
  return [
    header("Runs", { lead: "A task, and everything that was delegated from it.", actions: composeButton() }),
    h(
      ".toolbar",
      { role: "search" },
      searchBox("Search runs", filters.q, set("q")),
      byHandle("Participant", "participant"),
      byHandle("Waiting on", "waitingOn"),
      segmented("Status", STATUSES, filters.status, set("status")),
      h(".row", toggle("With failures", "failures"), toggle("Archived", "archived")),
    ),
    card({ flush: true }, list),
  ];
}

function nothing(filters) {
  if (Object.values(filters).some(Boolean)) return empty("search", "No runs match", "Search finds whole words. Try fewer of them, or another filter.");
  return empty("runs", "No runs yet", "Each task that this workspace sends or receives starts one.", composeButton(""));
}

export const titleOf = (task) => task.title || "Untitled task";

export const elapsedMs = ({ startedAt, updatedAt }, open) => (open ? Date.now() : new Date(updatedAt)) - new Date(startedAt);

export const isUnderWay = (run) => run.status === "running" || run.status === "waiting";

export const runBadges = (run) => [statusBadge(run), run.failedTasks > 0 && badge(`${number(run.failedTasks)} failed`, "bad")];

function statusBadge(run) {
  if (run.status === "waiting") return badge("Waiting", "warn");
  return run.status === "running" && !isOpen(run.state) ? badge("Working", "info") : stateBadge(run.state);
}

export function runTable(runs) {
  const about = (run) => (run.waiting.length ? `Waiting for ${partyName(run.waiting[0].who)}: ${run.waiting[0].question}` : run.outcome);
  const columns = [
    { label: "Run", kind: "main", cell: (run) => [h("span.truncate", titleOf(run)), h("span.truncate.muted.small", about(run))] },
    { label: "Status", cell: (run) => h("span.row.nowrap.badges", runBadges(run)) },
    { label: "From", cell: (run) => party(run.starter) },
    { label: "To", cell: (run) => h("span.party", party(run.recipient), run.tasks > 1 && h("span.muted", { title: plural(run.tasks, "task") }, `+${run.tasks - 1}`)) },
    runs.some((run) => costs(run.cost)) && { label: "Cost", kind: "number", cell: (run) => costs(run.cost) },
    { label: "Took", kind: "number", cell: (run) => !isUnderWay(run) && duration(elapsedMs(run)) },
    { label: "Started", kind: "number", cell: (run) => time(run.startedAt) },
  ];
  return table(columns.filter(Boolean), runs, { href: (run) => path`/app/runs/${run.id}` });
}
