// The gateways that follow the service.

/** @import { Gateway, Gateways } from "../api/replies.js" */

import { el } from "../ui/dom.js";
import { ago, sentence } from "../ui/format.js";
import { table } from "../ui/table.js";
import { badge, emptyState, identifier, status } from "../ui/widgets.js";

/** @param {Gateways} reply */
export function gatewayTable({ gateways }) {
  if (gateways.length === 0) {
    return emptyState("No gateway follows this service yet.");
  }
  return table(gateways, ({ name, address }) => `${name} ${address}`, [
    { heading: "Gateway", cell: gatewayName },
    {
      heading: "State",
      cell: (gateway) => [gatewayStatus(gateway), gateway.fault && el("small", {}, sentence(gateway.fault))],
    },
    { heading: "Rules", style: "nowrap", cell: ({ version }) => (version ? `Version ${version}` : undefined) },
    { heading: "Address", cell: ({ address }) => address && identifier(address) },
    {
      heading: "Release",
      cell: ({ release, applies_blocks }) => (applies_blocks ? release : badge("warn", "No blocks or overrides")),
    },
    { heading: "Last seen", style: "number", cell: ({ last_seen }) => ago(last_seen) },
  ]);
}

/** @param {Gateway} gateway */
export function gatewayName({ name, address }) {
  return identifier(name ?? address ?? "unnamed");
}

/** @param {Gateway} gateway */
export function gatewayStatus({ is_stale, fault, is_current }) {
  if (is_stale) {
    return status("neutral", "Not heard from");
  }
  if (fault) {
    return status("bad", "Faulty");
  }
  return is_current ? status("good", "Up to date") : status("warn", "Behind");
}
