// The list of the clients that the service has.

/** @import { Address } from "../address.js" */
/** @import { ClientPage, ListedClient } from "../api/replies.js" */

import { clientAddress, rememberQuery } from "../address.js";
import { Poller } from "../api/poller.js";
import { listClients } from "../api/service.js";
import { session } from "../session.js";
import { el } from "../ui/dom.js";
import { searchInput, select } from "../ui/fields.js";
import { count, dateTime, plural } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { live, whenLoaded } from "../ui/panel.js";
import { table } from "../ui/table.js";
import { accountLink, badge, button, clientLink, emptyState, muted, pageHeader, row } from "../ui/widgets.js";
import { downloadClients, openImportDialog } from "./csv.js";

const PAGE_SIZE = 50;
/** A search may read every client. */
const INTERVAL_MS = 5000;
const STATES = [
  { value: "", label: "Any state" },
  { value: "block", label: "Blocked" },
  { value: "override", label: "With overrides" },
];

/**
 * @param {Address} address
 * @param {AbortSignal} signal
 */
export function clientList({ query }, signal) {
  const search = searchInput("Search, or type any id", query.get("q") ?? "", applyFilters);
  const tiers = [{ value: "", label: "All tiers" }, ...session.me.tiers];
  const tier = select(tiers, query.get("tier"), { "aria-label": "Tier" });
  const state = select(STATES, query.get("has"), { "aria-label": "State" });
  const filters = () => ({ q: search.value.trim(), tier: tier.value, has: state.value });
  /** @type {Pager<string>} */
  const pager = new Pager(() => clients.restart());
  /** @type {Poller<ClientPage>} */
  const clients = new Poller(
    (signal) => listClients({ ...filters(), limit: PAGE_SIZE, after: pager.cursor }, signal),
    signal,
    INTERVAL_MS,
  );

  function applyFilters() {
    rememberQuery(filters());
    pager.rewind();
  }
  tier.onchange = applyFilters;
  state.onchange = applyFilters;

  const toolbar = el("form", { class: "toolbar" }, search, el("button", { type: "submit" }, "Open"), tier, state);
  toolbar.onsubmit = (event) => {
    event.preventDefault();
    if (filters().q) {
      location.hash = clientAddress(filters().q);
    }
  };
  const list = live(clients, (page) => [clientTable(page, filters().q), pager.controls(page.next)]);
  const total = whenLoaded(clients, (page) => muted(count(page.total)));
  const exportButton = button("Export CSV", () => downloadClients(filters(), exportButton));
  return el(
    "div",
    { class: "page" },
    pageHeader(["Clients", total], exportButton, session.hasRole("admin") && button("Import CSV", openImportDialog)),
    el("section", { class: "card", "aria-label": "Clients" }, toolbar, list),
  );
}

/**
 * @param {ClientPage} page
 * @param {string} searched
 */
function clientTable({ clients, total }, searched) {
  if (clients.length > 0) {
    return table(clients, ({ id }) => id, [
      { heading: "Client", cell: ({ id }) => clientLink(id) },
      { heading: "Tier", cell: ({ tier }) => tier && badge("neutral", tier) },
      { heading: "Account", cell: ({ account }) => account && accountLink(account) },
      { heading: "Billing start", cell: ({ billing_start }) => billing_start && muted(billing_start) },
      { heading: "State", cell: stateBadges },
    ]);
  }
  if (searched) {
    return emptyState("No listed client matches. Any id has a page, listed or not: ", clientLink(searched));
  }
  if (total > 0) {
    return emptyState("No client matches.");
  }
  return emptyState(
    "The service has no clients yet. Those in the rules file are not listed here, but each has a page.",
  );
}

/** @param {ListedClient} client */
function stateBadges({ block, overrides = [] }) {
  if (!block && overrides.length === 0) {
    return undefined;
  }
  return row(
    block && badge("bad", block.until ? `Blocked until ${dateTime(block.until)}` : "Blocked"),
    overrides.length > 0 && badge("accent", plural(overrides.length, "override")),
  );
}
