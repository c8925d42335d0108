// The Rules view.

/** @import { Address } from "../address.js" */
/** @import { Gateways } from "../api/replies.js" */

import { Poller } from "../api/poller.js";
import { getGateways } from "../api/service.js";
import { gatewayName, gatewayStatus } from "../system/gateways.js";
import { el } from "../ui/dom.js";
import { count, plural, sentence } from "../ui/format.js";
import { card, live } from "../ui/panel.js";
import { bar, emptyState, pageHeader } from "../ui/widgets.js";
import { editorCard } from "./editor-card.js";
import { historyCard } from "./history.js";
import { tryRequestCard } from "./try-request.js";

/**
 * @param {Address} _address
 * @param {AbortSignal} signal
 */
export function rulesView(_address, signal) {
  const gateways = live(new Poller(getGateways, signal), rollout);
  gateways.classList.add("scrolls");
  const editing = el("div", { class: "stack" }, editorCard(signal), tryRequestCard());
  const aside = el("div", { class: "stack" }, card("Gateways", gateways), historyCard(signal));
  return el("div", { class: "page" }, pageHeader("Rules"), el("div", { class: "with-aside" }, editing, aside));
}

/**
 * Which gateways have the version in force. Those that lack it come first.
 * @param {Gateways} reply
 */
function rollout({ version, gateways }) {
  const following = gateways.filter((gateway) => !gateway.is_stale);
  if (following.length === 0) {
    return emptyState("No gateway is following the service.");
  }
  const current = following.filter((gateway) => gateway.is_current);
  const others = gateways.filter((gateway) => !current.includes(gateway));
  const items = [...others, ...current].map((gateway) => {
    const name = el("div", {}, gatewayName(gateway), gateway.fault && el("small", {}, sentence(gateway.fault)));
    return el("li", {}, name, gatewayStatus(gateway));
  });
  const summary = `Version ${version} is on ${count(current.length)} of ${plural(gateways.length, "gateway")}`;
  const progress = bar(current.length / gateways.length, others.length === 0 ? "good" : "warn");
  return [el("div", { class: "rollout padded" }, summary, progress), el("ul", { class: "items" }, items)];
}
