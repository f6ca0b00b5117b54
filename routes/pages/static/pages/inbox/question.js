// The controls that answer a question, in the inbox and behind an answer link.

import { h } from "../../lib/dom.js";
import { button } from "../../ui/buttons.js";
import { choices, field, form } from "../../ui/forms.js";
import { notice } from "../../ui/layout.js";
import { time } from "../../ui/values.js";
import { schemaFields } from "./schema.js";

const wantsCredential = (task) => task.state === "TASK_STATE_AUTH_REQUIRED";

export function needOf(task) {
  if (wantsCredential(task)) return "Credential";
  if (task.approval) return "Approval";
  return task.input ? "Form" : task.questions.length ? "Choice" : "Question";
}

/** `task` is a waiting task's view, and `send(reply)` delivers the answer. */
export function answerForm(task, send) {
  if (wantsCredential(task) && task.challenge) return challenge(task.challenge);
  const schema = task.input && schemaFields(task.input.schema);
  const picks = task.questions.map(({ question, options, multiSelect }, place) => {
    const offered = options.map(({ label, description }) => ({ value: label, label, hint: description }));
    return choices(`choice-${place}`, question, offered, { multiple: multiSelect });
  });
  const isPlain = !task.approval && !schema && !picks.length;

  function onsubmit(values, pressed) {
    const decision = pressed?.value || undefined;
    const answer = decision !== "reject" && {
      data: schema?.read(values),
      choices: picks.map((_, place) => [values[`choice-${place}`] ?? []].flat()),
    };
    if (!decision && !schema && !values.note && !answer.choices.flat().length) throw new Error("Pick an option, or write an answer.");
    return send({ questionId: task.questionId, text: values.note, decision, ...answer });
  }
  const actions = [
    button(task.approval ? "Approve" : "Send answer", { kind: "primary", type: "submit", value: task.approval ? "approve" : "" }),
    button(task.approval ? "Reject" : "Decline", { kind: "danger", type: "submit", value: "reject", formnovalidate: true }),
  ];
  return form(
    { actions, onsubmit },
    // Enter in a field presses a form's first button, and must approve nothing.
    task.approval && h("button", { disabled: true, hidden: true }),
    picks,
    schema?.fields,
    field("note", isPlain ? "Your answer" : "Note (optional)", { type: "textarea", rows: isPlain ? 4 : 2, required: isPlain }),
  );
}

function challenge({ url, integration, expiresAt }) {
  if (!URL.canParse(url)) return notice("bad", "The agent asks for a credential, but its link is malformed.");
  const { host } = new URL(url);
  const expiry = !Number.isNaN(Date.parse(expiresAt)) && [Date.parse(expiresAt) > Date.now() ? " It expires " : " It expired ", time(expiresAt), "."];
  return h(
    ".stack",
    notice("warn", "This link is the agent's, and leads to ", h("strong", host), ". Sign in there only if you trust it.", expiry),
    h(".form-actions", button(`Connect ${integration || host}`, { kind: "primary", icon: "external", href: url, target: "_blank", rel: "noopener noreferrer" })),
    h("p.hint", "The agent goes on by itself once it has access."),
  );
}
