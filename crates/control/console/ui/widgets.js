// The small parts that views are made of.

/** @import { Attributes, Content } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

import { clientAddress } from "../address.js";
import { el, svg } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {"good" | "neutral" | "warn" | "bad"} Tone */

export function brand() {
  return el("div", { class: "brand" }, icon("gate"), "Tollgate");
}

/**
 * @param {Content} label
 * @param {() => void} onClick
 * @param {Attributes} attributes
 */
export function button(label, onClick, attributes = {}) {
  // The key keeps a refresh from turning the focused button into another one.
  const key = typeof label === "string" && label;
  const element = el("button", { type: "button", "data-key": key, ...attributes }, label);
  element.onclick = () => onClick();
  return element;
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => void} onClick
 */
export function iconButton(name, label, onClick) {
  return button(icon(name), onClick, { class: "icon-button", "aria-label": label, title: label });
}

/**
 * An id, a key or another name that a user chose. Its direction of writing does not affect the text around it.
 * @param {string} text
 */
export function identifier(text) {
  return el("bdi", { class: "identifier" }, text);
}

/** @param {string} id */
export function clientLink(id) {
  return el("a", { href: clientAddress(id), class: "client-link" }, identifier(id));
}

/** @param {string} name */
export function accountLink(name) {
  return el("a", { href: clientAddress(`account:${name}`) }, el("bdi", {}, name));
}

/**
 * @param {Tone | "accent" | "shadow"} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return el("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function status(tone, text) {
  return el("span", { class: `status ${tone}` }, text);
}

/**
 * @param {Tone} tone
 * @param {Content[]} content
 */
export function notice(tone, ...content) {
  return el("div", { class: `notice ${tone}` }, icon(tone), el("div", { class: "notice-text" }, ...content));
}

/** @param {Content[]} content */
export function muted(...content) {
  return el("span", { class: "muted" }, ...content);
}

/** @param {Content[]} content */
export function emptyState(...content) {
  return el("div", { class: "empty" }, ...content);
}

/** @param {Content[]} content */
export function row(...content) {
  return el("div", { class: "row" }, ...content);
}

/**
 * It is drawn in SVG because the content security policy forbids a `style` attribute.
 * @param {number} share From 0 to 1.
 * @param {string} color The class of a tone, or of an outcome.
 */
export function bar(share, color) {
  const width = `${(Math.min(Math.max(share, 0), 1) * 100).toFixed(1)}%`;
  return svg("svg", { class: `bar ${color}`, "aria-hidden": "true" }, svg("rect", { width, height: "100%", rx: 3 }));
}

/**
 * Names with their values. Those with no value are left out.
 * @param {Record<string, Content>} values
 */
export function facts(values) {
  const present = Object.entries(values).filter(([, value]) => value);
  const items = present.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)));
  return el("dl", { class: "facts" }, items);
}

/**
 * @param {Content} title
 * @param {Content[]} controls
 */
export function pageHeader(title, ...controls) {
  return el("header", { class: "page-header" }, el("h1", {}, title), row(...controls));
}
