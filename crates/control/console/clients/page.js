// The page of one client, address, account or network.

/** @import { ClientDetails } from "../api/replies.js" */

import { queryString } from "../address.js";
import { Poller } from "../api/poller.js";
import { getClient } from "../api/service.js";
import { session } from "../session.js";
import { clientAuditCard } from "../system/audit.js";
import { el } from "../ui/dom.js";
import { plural, sentence } from "../ui/format.js";
import { card, live, whenLoaded } from "../ui/panel.js";
import { badge, button, emptyState, facts, identifier, notice, pageHeader } from "../ui/widgets.js";
import { blockNotices, openBlockDialog, ownBlock } from "./block.js";
import { denialsCard } from "./denials.js";
import { overridesCard } from "./overrides.js";
import { planCard } from "./plan.js";
import { usageCard } from "./usage.js";

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function clientPage(id, signal) {
  const client = new Poller((signal) => getClient(id, signal), signal);
  const activity = el("div", { class: "stack" });
  // Which cards apply depends on the kind of id, which the service tells.
  client.subscribe(() => {
    if (client.value && !activity.hasChildNodes()) {
      activity.append(...activityCards(client.value, signal), clientAuditCard(id, signal));
    }
  });
  return el(
    "div",
    { class: "page" },
    el("a", { href: "#clients", class: "back" }, "← Clients"),
    pageHeader([identifier(id), whenLoaded(client, kindBadge)], whenLoaded(client, blockButton)),
    live(client, notices),
    el("div", { class: "with-aside aside-first" }, activity, el("div", { class: "stack" }, whenLoaded(client, terms))),
  );
}

/**
 * @param {ClientDetails} client
 * @param {AbortSignal} signal
 */
function activityCards({ id, kind }, signal) {
  switch (kind) {
    case "client":
    case "address":
      return [usageCard(id, signal), denialsCard(id, signal)];
    case "account":
      return [];
    case "network":
      // Gateways report an IPv6 client as its network.
      return id.includes(":") ? [denialsCard(id, signal)] : [];
  }
}

/** @param {ClientDetails} client */
function kindBadge({ kind }) {
  return kind !== "client" && badge("neutral", kind);
}

/** @param {ClientDetails} client */
function blockButton(client) {
  const label = ownBlock(client) ? "Change block" : "Block";
  return session.hasRole("support") && button(label, () => openBlockDialog(client.id), { class: "caution" });
}

/** @param {ClientDetails} client */
function notices(client) {
  const warnings = (client.warnings ?? []).map((warning) => notice("warn", sentence(warning)));
  return [blockNotices(client), warnings];
}

/** @param {ClientDetails} client */
function terms(client) {
  switch (client.kind) {
    case "client":
    case "address":
      return [planCard(client), overridesCard(client)];
    case "account": {
      const href = `#clients${queryString({ q: client.account })}`;
      return card("Account", facts({ Members: el("a", { href }, plural(client.account_members ?? 0, "client")) }));
    }
    case "network":
      return card("Network", emptyState("A network can be blocked. Its tier is set in the rules file."));
  }
}
