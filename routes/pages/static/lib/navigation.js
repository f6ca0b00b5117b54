// Changing the address without loading a new document. The router draws whatever it then names.

import { withQuery } from "./api.js";

export function navigate(url, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  redraw();
}

/** Draws the current page again from nothing. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** Keeps a page's filters in its address, and draws nothing. */
export const rememberQuery = (query) => history.replaceState(null, "", withQuery(location.pathname, query));
