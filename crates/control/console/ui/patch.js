// Updates the page in place, so that a refresh does not take the focus, a selection or a click from the user.

/** @import { Content } from "./dom.js" */

import { toNodes } from "./dom.js";

/**
 * Makes an element's children look like the content. A child with `data-key` is reused only for the same key.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  const focused = document.activeElement;
  patchChildren(parent, toNodes(content));
  // An element that is moved loses the focus.
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function patchChildren(parent, wanted) {
  /** @type {Node[]} */
  const unused = [...parent.childNodes];
  for (const [index, node] of wanted.entries()) {
    const match = unused.findIndex((old) => old.nodeName === node.nodeName && keyOf(old) === keyOf(node));
    const child = match < 0 ? node : update(unused.splice(match, 1)[0], node);
    if (parent.childNodes[index] !== child) {
      parent.insertBefore(child, parent.childNodes[index] ?? null);
    }
  }
  for (const node of unused) {
    parent.removeChild(node);
  }
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/**
 * @param {Node} old
 * @param {Node} wanted
 */
function update(old, wanted) {
  if (old instanceof Element && wanted instanceof Element) {
    copyAttributes(old, wanted);
    patchChildren(old, [...wanted.childNodes]);
  } else if (old.nodeValue !== wanted.nodeValue) {
    old.nodeValue = wanted.nodeValue;
  }
  if (old instanceof HTMLElement && wanted instanceof HTMLElement) {
    old.onclick = wanted.onclick;
  }
  return old;
}

/**
 * @param {Element} old
 * @param {Element} wanted
 */
function copyAttributes(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) {
      old.removeAttribute(name);
    }
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) {
      old.setAttribute(name, value);
    }
  }
}
