// Parts of a page that follow a poller, and say so when they cannot.

/** @import { Poller } from "../api/poller.js" */
/** @import { Content } from "./dom.js" */

import { el } from "./dom.js";
import { timeOfDay } from "./format.js";
import { patch } from "./patch.js";
import { emptyState, notice, row } from "./widgets.js";

/**
 * @param {string} title
 * @param {Content} body
 * @param {Content} [controls]
 */
export function card(title, body, controls) {
  const header = el("header", {}, el("h2", {}, title), controls && row(controls));
  return el("section", { class: "card", "aria-label": title }, header, body);
}

/**
 * Shows the last reply, and why there is no newer one. What it draws may have buttons and links, but no fields.
 * @template T
 * @param {Poller<T>} poller
 * @param {(value: T) => Content} draw
 */
export function live(poller, draw) {
  const problem = el("div", { class: "problem" });
  const body = el("div", { class: "live-body" });
  const root = el("div", { class: "live" }, problem, body);
  poller.subscribe(() => {
    const { value, error } = poller;
    root.classList.toggle("stale", value !== undefined && error !== undefined);
    root.ariaBusy = String(poller.isSuperseded);
    if (poller.isSuperseded) {
      return;
    }
    if (value === undefined) {
      patch(problem, error && notice("warn", error));
      patch(body, !error && emptyState("Loading…"));
    } else {
      patch(problem, error && notice("warn", `${error} This is from ${timeOfDay(poller.updatedAt)}.`));
      patch(body, draw(value));
    }
  });
  return root;
}

/**
 * Shows nothing until there is a reply. It is for a poller whose errors are shown elsewhere.
 * @template T
 * @param {Poller<T>} poller
 * @param {(value: T) => Content} draw
 */
export function whenLoaded(poller, draw) {
  const root = el("div", { class: "contents" });
  poller.subscribe(() => patch(root, poller.value !== undefined && draw(poller.value)));
  return root;
}
