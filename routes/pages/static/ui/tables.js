// Tables, which stack on a narrow screen, and lists that come a page at a time.

import { h } from "../lib/dom.js";
import { button } from "./buttons.js";
import { region } from "./regions.js";

/**
 * `columns` are { label, cell(row), kind }, where `kind` is "main" (takes the spare width), "number" or "actions".
 * With `href(row)` the first cell is a link that the whole row follows.
 */
export function table(columns, rows, { href, empty } = {}) {
  if (!rows.length && empty) return empty;
  const heading = ({ label, kind }) =>
    h("th", { class: kind, scope: "col" }, kind === "actions" ? h("span.sr-only", label ?? "Actions") : label);
  const line = (row) =>
    h(
      "tr",
      { "data-key": row.id },
      columns.map(({ label, kind, cell }, place) => {
        const content = href && place === 0 ? h("a.row-link", { href: href(row) }, cell(row)) : cell(row);
        return h("td", { class: kind, "data-label": label }, content);
      }),
    );
  return h(".table", h("table", h("thead", h("tr", columns.map(heading))), h("tbody", rows.map(line))));
}

/**
 * A region that shows one page. `load(cursor)` gives { rows, next }, and `draw(rows)` shows them. The element also
 * has `restart()`, for when a filter changes.
 */
export function paged(page, { load, draw, on }) {
  let cursors = [];
  let turns = 0;
  const turnTo = (later) => {
    cursors = later;
    turns += 1;
    return element.refresh();
  };
  const pager = (next) =>
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.muted", `Page ${cursors.length + 1}`),
      button("Previous", { kind: "small", disabled: !cursors.length, onclick: () => turnTo(cursors.slice(0, -1)) }),
      button("Next", { kind: "small", disabled: next == null, onclick: () => turnTo([...cursors, next]) }),
    );
  const element = region(page, {
    load: async () => ({ ...(await load(cursors.at(-1))), turns }),
    draw: ({ rows, next }) => [draw(rows), (next != null || cursors.length > 0) && pager(next)],
    on,
  });
  element.restart = () => turnTo([]);
  return element;
}

/** Calls `onsearch(text)` once typing pauses. */
export function searchBox(label, value, onsearch) {
  let timer;
  function oninput({ target }) {
    clearTimeout(timer);
    timer = setTimeout(() => target.isConnected && onsearch(target.value.trim()), 200);
  }
  return h("input.search", { type: "search", "aria-label": label, placeholder: label, value, oninput });
}
