// The inbox: a list of threads beside the one that is open.

import { api, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { partyName } from "../lib/format.js";
import { navigate } from "../lib/navigation.js";
import { session } from "../lib/session.js";
import { icon } from "../ui/icons.js";
import { badge, card, empty, header, segmented } from "../ui/layout.js";
import { paged } from "../ui/tables.js";
import { avatar, stateBadge, time } from "../ui/values.js";
import { loadAccounts } from "./common/ledger.js";
import { pendingRequests } from "./connections.js";
import { openTopUps } from "./credits/payments.js";
import { composeButton } from "./inbox/compose.js";
import { needOf } from "./inbox/question.js";
import { thread } from "./inbox/thread.js";
import { titleOf } from "./runs/list.js";

const VIEWS = [["", "Waiting for you"], ["all", "All threads"]];

export default function inbox(page) {
  const [openId] = page.path;
  const show = page.query.get("show") === "all" ? "all" : "";
  const list = paged(page, {
    async load(cursor) {
      const { tasks, nextCursor } = await api.get(show ? "/api/tasks" : "/api/inbox", { mine: Boolean(show), limit: 50, cursor });
      return { rows: tasks, next: nextCursor };
    },
    draw: (tasks) => (tasks.length ? h("ul.list", tasks.map((task) => line(task, task.id === openId, show))) : nothing(show)),
    on: ({ kind }) => ["task", "input", "status", "escalation", "top-up"].includes(kind),
  });
  const views = segmented("Threads", VIEWS, show, (picked) => navigate(withQuery("/app/inbox", { show: picked })));
  const back = h("a.back", { href: withQuery("/app/inbox", { show }) }, icon("back"), "All of the inbox");
  return [
    header("Inbox", { lead: "Questions and approvals that wait for you.", actions: composeButton() }),
    !openId && pendingRequests(page),
    openTopUps(page, loadAccounts),
    h(
      ".inbox",
      { class: openId && "reading" },
      h(".stack.threads", views, card({ flush: true }, list)),
      openId && h(".stack", back, thread(page, openId, list.refresh)),
    ),
  ];
}

function nothing(show) {
  if (show) return empty("chat", "No threads yet", "Tasks that you send or are sent show here.");
  return empty("check", "You are all caught up", "When an agent needs an answer or an approval, it shows here.");
}

function line(task, isOpen, show) {
  const other = task.sender === session.me.handle ? task.recipient : task.sender;
  const who = show ? other : task.asker;
  return h(
    "li",
    { "data-key": task.id },
    h(
      "a.item",
      { href: withQuery(path`/app/inbox/${task.id}`, { show }), "aria-current": isOpen ? "true" : null },
      avatar(who),
      h(
        ".grow",
        h(".row.nowrap", h("strong.truncate", partyName(who)), show ? stateBadge(task.state) : badge(needOf(task), "warn"), time(task.updatedAt)),
        h(".clamp.muted", task.question || titleOf(task)),
      ),
    ),
  );
}
