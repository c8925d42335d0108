// Builds elements. A string only ever becomes a text node or an attribute's value, and never markup.

/** @typedef {Node | string | false | null | undefined} Child What is not a node or text is left out. */
/** @typedef {Child | (Child | Child[])[]} Content */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function el(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes = {}, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  element.append(...toNodes(content));
  return element;
}

/** @param {Content[]} content */
export function toNodes(content) {
  const nodes = [];
  for (const child of content.flat(2)) {
    if (child) {
      nodes.push(typeof child === "string" ? new Text(child) : child);
    }
  }
  return nodes;
}

/** @param {string} id One that index.html has. */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
