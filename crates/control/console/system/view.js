// The System view.

/** @import { Address } from "../address.js" */

import { Poller } from "../api/poller.js";
import { getGateways, getStore } from "../api/service.js";
import { oldGatewaysNotice } from "../clients/enforcement.js";
import { el } from "../ui/dom.js";
import { card, live, whenLoaded } from "../ui/panel.js";
import { pageHeader } from "../ui/widgets.js";
import { auditLog } from "./audit.js";
import { gatewayTable } from "./gateways.js";
import { storeKeys } from "./keys.js";
import { nodeTable } from "./nodes.js";

const TABS = [
  { item: "servers", title: "Servers", open: servers },
  { item: "audit", title: "Audit log", open: auditLog },
  { item: "keys", title: "Store keys", open: storeKeys },
];

/**
 * @param {Address} address
 * @param {AbortSignal} signal
 */
export function systemView(address, signal) {
  const current = TABS.find(({ item }) => item === address.item) ?? TABS[0];
  const links = TABS.map((tab) =>
    el("a", { href: `#system/${tab.item}`, "aria-current": tab === current && "page" }, tab.title),
  );
  const tabs = el("nav", { class: "tabs", "aria-label": "System" }, links);
  return el("div", { class: "page" }, pageHeader("System"), tabs, current.open(address, signal));
}

/**
 * @param {Address} _address
 * @param {AbortSignal} signal
 */
function servers(_address, signal) {
  const gateways = new Poller(getGateways, signal);
  return el(
    "div",
    { class: "stack" },
    whenLoaded(gateways, oldGatewaysNotice),
    card("Gateways", live(gateways, gatewayTable)),
    card("Nodes", live(new Poller(getStore, signal), nodeTable)),
  );
}
