// Building the page. Strings only ever become text nodes, so no name can become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * Create an HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes The attributes, or just the classes.
 * @param {Child[]} children
 */
export function html(tag, attributes = "", ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * Create an SVG element, with the same arguments as `html`.
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = "", ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {string | Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (value !== "") element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * Replace an element's content. Children that are false, null or undefined are left out.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * Return one of the symbols in `pictures.svg`.
 * @param {string} name
 */
export function picture(name) {
  return svg("svg", { class: "picture", "aria-hidden": "true" }, svg("use", { href: `#${name}` }));
}

/**
 * Return a label. `tone` is a class that colours it.
 * @param {string} tone
 * @param {Child[]} children
 */
export function tag(tone, ...children) {
  return html("span", `tag ${tone}`, ...children);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Return the data that Python put into the page. */
export function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "");
}
