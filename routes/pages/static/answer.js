// The page behind an answer link. The link is the credential, so it needs no session.

import { api } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { partyName, sentence } from "./lib/format.js";
import { answerForm } from "./pages/inbox/question.js";
import { codeBlock } from "./ui/buttons.js";
import { empty } from "./ui/layout.js";
import { failure } from "./ui/regions.js";
import { avatar } from "./ui/values.js";

const content = document.getElementById("content");

function conclude(title, view) {
  fill(content, h("h1.sr-only", { tabindex: -1 }, title), view).firstChild.focus();
}

async function send(reply) {
  await api.post(location.pathname, reply);
  const title = { approve: "Approved", reject: "Rejected" }[reply.decision] ?? "Answered";
  conclude(title, empty("check", title, "Your answer is sent. You can close this page."));
}

try {
  const { task, for: person } = await api.get(location.pathname);
  const title = `${partyName(task.asker)} asks for your ${task.approval ? "approval" : "answer"}`;
  fill(
    content,
    h(".row.nowrap", avatar(task.asker, { large: true }), h(".grow", h("h1.compact", title), h("p.muted", `You answer as @${person}.`))),
    h("p.prose.question", task.question),
    task.details && codeBlock(task.details),
    answerForm(task, send),
  );
} catch (error) {
  const title = "This link cannot be used";
  conclude(title, error.status === 410 ? empty("clock", title, sentence(error.message)) : failure(error, () => location.reload()));
}
