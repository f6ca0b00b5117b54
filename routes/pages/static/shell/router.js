// Draws the page that the address names: /app/<section>/<path…> is the default export of pages/<section>.js.
//
// A module that exports `solo` stands alone on a card, with no navigation. One that exports `anonymous` needs no session.

import { apiDefaults } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { navigate } from "../lib/navigation.js";
import { loadSession, session, signInUrl } from "../lib/session.js";
import { button } from "../ui/buttons.js";
import { empty, header } from "../ui/layout.js";
import { failure, skeleton } from "../ui/regions.js";
import { appFrame, soloFrame } from "./frames.js";

const NOT_FOUND = {
  default: () => [
    header("Page not found"),
    empty("search", "There is no page at this address", "", button("Go to Live", { href: "/app" })),
  ],
};

let root, leaving;

export async function startRouter(element) {
  root = element;
  session.publicUrl = root.dataset.publicUrl;
  try {
    if ("hasSession" in root.dataset) await loadSession();
  } catch (error) {
    return fill(soloFrame(root), failure(error, () => location.reload()));
  }
  addEventListener("popstate", draw);
  addEventListener("redraw", draw);
  document.addEventListener("click", followLink);
  draw();
}

function followLink(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const url = new URL(link.getAttribute("href"), location.href);
  if (link.getAttribute("target") || url.origin !== location.origin || !/^\/app(\/|$)/.test(url.pathname)) return;
  event.preventDefault();
  const anchor = url.pathname === location.pathname && url.hash && document.getElementById(url.hash.slice(1));
  if (!anchor) return navigate(url);
  anchor.scrollIntoView();
  anchor.focus();
}

async function draw() {
  const isFirst = !leaving;
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  for (const open of document.querySelectorAll("dialog")) open.close();
  let outlet;
  try {
    const [section = "live", ...path] = location.pathname.split("/").slice(2).filter(Boolean).map(unescaped);
    const module = root.dataset.sections.split(" ").includes(section) ? await import(`../pages/${section}.js`) : NOT_FOUND;
    if (signal.aborted) return;
    if (!module.anonymous && !session.me) return navigate(signInUrl(), { replace: true });
    if (!module.solo && !session.me.workspace) return navigate("/app/workspaces", { replace: true });
    apiDefaults.onUnauthenticated = module.anonymous ? () => {} : () => location.assign(signInUrl());
    outlet = module.solo ? soloFrame(root) : await appFrame(root, section);
    if (signal.aborted) return;
    fill(outlet, skeleton());
    const content = await module.default({ path, query: new URLSearchParams(location.search), signal });
    if (!signal.aborted) show(outlet, content, isFirst);
  } catch (error) {
    if (signal.aborted) return;
    const problem = failure(error, () => location.reload());
    show(outlet ?? soloFrame(root), [h("h1.sr-only", "This page did not load"), problem], isFirst);
  }
}

function show(outlet, content, isFirst) {
  fill(outlet, content);
  document.title = [outlet.querySelector("h1")?.textContent, "Posthouse"].filter(Boolean).join(" · ");
  outlet.querySelector(".tabs [aria-current]")?.scrollIntoView({ inline: "center" });
  scrollTo(0, 0);
  (outlet.querySelector("[autofocus]") ?? (isFirst ? null : outlet))?.focus({ preventScroll: true });
}

function unescaped(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
