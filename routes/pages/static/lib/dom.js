// Builds DOM nodes. Strings only ever become text, and only harmless URLs become links.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "selected"]);
const LINK_PROTOCOLS = new Set(["http:", "https:", "mailto:"]);

/** h("a.button.primary", { href, onclick }, "Text", node, [more]). Null, undefined and false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}

/** Replaces an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

export function isSafeUrl(url) {
  return URL.canParse(url, location.href) && LINK_PROTOCOLS.has(new URL(url, location.href).protocol);
}

let lastId = 0;
export const newId = () => `id-${++lastId}`;

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...classes);
  element.append(...present(rest));
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) set(element, name, value);
  }
  return element;
}

function set(element, name, value) {
  if (name.startsWith("on")) {
    element.addEventListener(name.slice(2), value);
  } else if (name === "class") {
    element.classList.add(...(value || "").split(" ").filter(Boolean));
  } else if (name === "style") {
    for (const [property, setting] of Object.entries(value)) element.style.setProperty(property, setting);
  } else if (PROPERTIES.has(name)) {
    element[name] = value;
  } else if (typeof value === "boolean" && !name.startsWith("aria-")) {
    element.toggleAttribute(name, value);
  } else if (name !== "href" || isSafeUrl(value)) {
    element.setAttribute(name, value);
  }
}
