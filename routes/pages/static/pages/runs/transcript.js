// An A2A task's messages and artifacts. Files are only ever downloaded: none is shown on this origin.

import { h } from "../../lib/dom.js";
import { bytes, partyName, plural } from "../../lib/format.js";
import { button, jsonBlock } from "../../ui/buttons.js";
import { icon } from "../../ui/icons.js";
import { badge, disclosure, externalLink } from "../../ui/layout.js";
import { avatar } from "../../ui/values.js";

const EXTENSIONS = "https://threeagents.dev/ext/";
export const AWAITING = `${EXTENSIONS}awaiting/v1`;
const [ANSWERED_BY, DECISION] = [`${EXTENSIONS}answered-by/v1`, "urn:posthouse:decision:v1"];
const STRUCTURED_INPUT = "https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1";
const SHOWN_MESSAGES = 100;

/** `detail` is the reply of /api/tasks/{id}. */
export function transcript({ task, sender, recipient }, { withoutOutputText } = {}) {
  // The node's "Waiting for a person" is not that person's own word.
  const isPlaceholder = (message) => message.metadata?.[AWAITING] === recipient;
  const all = [...(task.history ?? []), task.status.message].filter((message) => message?.parts.some(isSaid) && !isPlaceholder(message));
  const skipped = all.splice(1, all.length - SHOWN_MESSAGES).length;
  const said = all.map((message) => {
    const { [ANSWERED_BY]: answerer, [DECISION]: decision } = message.metadata ?? {};
    const note = decision && (decision === "approve" ? badge("Approved", "good") : badge("Rejected", "bad"));
    const parts = message.parts.filter((part) => isSaid(part) && !(decision && part.text === decision));
    return speech(answerer ?? (message.role === "ROLE_AGENT" ? recipient : sender), note, partViews(parts));
  });
  if (skipped) said.splice(1, 0, h("li.muted.center.small", `${plural(skipped, "message")} more are in the A2A JSON.`));

  // A person's answer is also the task's artifact.
  const artifacts = task.status.message?.metadata?.[ANSWERED_BY] ? [] : (task.artifacts ?? []);
  const produced = artifacts.map(({ name, artifactId, parts }) => {
    const shown = parts.filter((part) => isSaid(part) && !(withoutOutputText && "text" in part));
    if (!shown.length) return null;
    const views = [name, artifactId].includes("thoughts") ? disclosure("Its thoughts", partViews(shown)) : partViews(shown);
    return speech(recipient, badge(name || "Output"), views);
  });
  return h("ol.transcript", said, produced);
}

export function speech(handle, note, ...content) {
  return h("li", avatar(handle), h(".stack.tight.grow", h(".row", h("strong", partyName(handle)), note), content));
}

/** Leaves out what is shown elsewhere: forms, challenges, tool calls, usage and reports. */
function isSaid({ data, metadata }) {
  if (metadata?.[STRUCTURED_INPUT]?.type === "input_schema" || metadata?.[`${EXTENSIONS}credential-challenge/v1`]) return false;
  const [key, ...others] = Object.keys(data ?? {});
  return others.length > 0 || !["toolCall", "usage", `${EXTENSIONS}report`].includes(key);
}

/** Streamed text arrives as many parts, which read as one. */
function partViews(parts) {
  const joined = [];
  for (const part of parts) {
    if ("text" in part && joined.at(-1)?.text !== undefined) joined.at(-1).text += part.text;
    else joined.push({ ...part });
  }
  return joined.map(partView);
}

function partView(part) {
  if ("text" in part) return h("p.prose", part.text);
  if ("data" in part) return jsonBlock(part.data);
  const size = part.raw !== undefined && bytes(Math.floor((part.raw.replace(/=+$/, "").length * 3) / 4));
  const name = part.filename || "Unnamed file";
  return h(
    ".file",
    icon("file"),
    h(".grow", h("bdi.truncate", name), h("span.truncate.muted.small", [part.mediaType, size].filter(Boolean).join(" · ")), part.url && h("span.truncate.small", externalLink(part.url))),
    size && button(`Download ${name}`, { kind: "small", icon: "download", iconOnly: true, onclick: () => download(name, part.raw) }),
  );
}

function download(name, base64) {
  const content = Uint8Array.from(atob(base64.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0));
  const link = h("a", { download: name });
  // With its own media type, a blob could be opened as a page of this origin.
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.click();
  URL.revokeObjectURL(link.href);
}
