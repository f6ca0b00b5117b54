// Who keeps the workspace's tasks waiting, and what happens next.

import { api, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { partyName, plural } from "../lib/format.js";
import { hasRole } from "../lib/session.js";
import { button } from "../ui/buttons.js";
import { card, empty, header } from "../ui/layout.js";
import { paged, table } from "../ui/tables.js";
import { toast } from "../ui/toasts.js";
import { party, time } from "../ui/values.js";
import { titleOf } from "./runs/list.js";
import { policyCard } from "./waiting/policy.js";

const NEXT_STEPS = [["remindAt", "Reminder"], ["escalateAt", "Escalates"], ["cancelAt", "Canceled"]];

export default async function waiting(page) {
  const columns = [
    { label: "Question", kind: "main", cell: question },
    { label: "Waiting for", cell: awaited },
    { label: "Since", cell: (wait) => time(wait.since) },
    { label: "Next", cell: nextStep },
    { kind: "actions", cell: (wait) => wait.person && hasRole("member") && remindButton(wait) },
  ];
  const nothing = () => empty("clock", "Nothing is waiting", "A task that stops for an answer shows here until it gets one.");
  const board = paged(page, {
    async load(cursor) {
      const { waiting: waits, nextCursor } = await api.get("/api/waiting", { limit: 50, cursor });
      return { rows: waits.map((wait) => ({ id: wait.task.id, ...wait })), next: nextCursor };
    },
    draw: (waits) => table(columns, waits, { href: ({ id }) => path`/app/inbox/${id}`, empty: nothing() }),
    on: ({ kind }) => ["input", "status", "reminder", "escalation"].includes(kind),
  });
  return [
    header("Waiting", { lead: "Tasks that have stopped for an answer, oldest first." }),
    card({ flush: true }, board),
    await policyCard(board.refresh),
  ];
}

function question({ task, asker }) {
  return [h("span.truncate", task.question || titleOf(task)), h("span.truncate.muted.small", `Asked by ${partyName(asker)}`)];
}

function awaited({ who, reminders, escalatedTo }) {
  const notes = [reminders && plural(reminders, "reminder"), escalatedTo && `escalated to @${escalatedTo}`];
  return h("div", party(who), h(".muted.small", notes.filter(Boolean).join(", ")));
}

function nextStep(wait) {
  const [next] = NEXT_STEPS.filter(([when]) => wait[when]).sort(([a], [b]) => new Date(wait[a]) - new Date(wait[b]));
  return next ? h("span.party", next[1], time(wait[next[0]])) : h("span.party.muted", "Nothing planned");
}

function remindButton({ id, who }) {
  async function onclick() {
    const { reached } = await api.post(path`/api/waiting/${id}/remind`);
    if (reached) toast(`@${who} has been reminded.`);
    else toast(`@${who} has no email, Slack or Telegram that the node can use.`, "bad");
  }
  return button("Remind", { kind: "small", icon: "bell", onclick });
}
