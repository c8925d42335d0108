// The clients that stand out, worst first.

/** @import { Poller } from "../api/poller.js" */
/** @import { Traffic } from "../api/replies.js" */

import { openBlockDialog } from "../clients/block.js";
import { session } from "../session.js";
import { el } from "../ui/dom.js";
import { ago, count, percent } from "../ui/format.js";
import { card, whenLoaded } from "../ui/panel.js";
import { bar, clientLink, emptyState, iconButton } from "../ui/widgets.js";

/**
 * @typedef {object} Rank
 * @property {string} client
 * @property {string} [rule]
 * @property {number} share How long its bar is, from 0 to 1.
 * @property {string} figure
 * @property {string} note
 */

const MAX_RANKS = 10;

/** @param {Poller<Traffic>} traffic */
export function rankings(traffic) {
  const cards = whenLoaded(traffic, (value) => [
    el(
      "div",
      { class: "stack" },
      ranking("Most denied", "denied", mostDenied(value), "Nobody was denied."),
      ranking("Nearly exhausted", "warn", nearlyExhausted(value), "Nobody was close to a limit."),
    ),
    el(
      "div",
      { class: "stack" },
      ranking("Busiest", "allowed", busiest(value), "There were no requests."),
      ranking("Shadow denials", "shadow_denied", mostShadowDenied(value), "No shadow rule would have denied anybody."),
    ),
  ]);
  return el("div", { class: "pairs" }, cards);
}

/** @type {(traffic: Traffic) => Rank[]} */
function mostDenied({ most_denied: clients }) {
  return clients.map(({ client, denied, blocked, requests }) => ({
    client,
    share: denied / clients[0].denied,
    figure: count(denied),
    note: blocked > 0 ? `${count(blocked)} by a block` : `of ${count(requests)}`,
  }));
}

/** @type {(traffic: Traffic) => Rank[]} */
function busiest({ busiest: clients }) {
  return clients.map(({ client, denied, requests }) => ({
    client,
    share: requests / clients[0].requests,
    figure: count(requests),
    note: denied > 0 ? `${percent(denied, requests)} denied` : "none denied",
  }));
}

/** @type {(traffic: Traffic) => Rank[]} */
function nearlyExhausted({ nearly_exhausted: clients }) {
  return clients.map(({ client, rule, limit, remaining, time }) => ({
    client,
    rule,
    share: 1 - remaining / limit,
    figure: `${count(remaining)} of ${count(limit)} left`,
    note: `${rule}, ${ago(time)}`,
  }));
}

/** @type {(traffic: Traffic) => Rank[]} */
function mostShadowDenied({ most_shadow_denied: clients }) {
  return clients.map(({ client, shadow_denied }) => ({
    client,
    share: shadow_denied / clients[0].shadow_denied,
    figure: count(shadow_denied),
    note: "not enforced",
  }));
}

/**
 * @param {string} title
 * @param {string} color
 * @param {Rank[]} ranks
 * @param {string} whenEmpty
 */
function ranking(title, color, ranks, whenEmpty) {
  const items = ranks.slice(0, MAX_RANKS).map((rank) => rankItem(rank, color));
  return card(title, items.length > 0 ? el("ol", { class: "ranking" }, items) : emptyState(whenEmpty));
}

/**
 * @param {Rank} rank
 * @param {string} color
 */
function rankItem({ client, rule, share, figure, note }, color) {
  return el(
    "li",
    { "data-key": JSON.stringify([client, rule]) },
    clientLink(client),
    el("b", {}, figure),
    bar(share, color),
    el("small", {}, note),
    session.hasRole("support") && iconButton("block", `Block ${client}`, () => openBlockDialog(client)),
  );
}
