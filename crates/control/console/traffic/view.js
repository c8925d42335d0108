// The Traffic view: what the gateways have allowed and denied.

/** @import { Address } from "../address.js" */
/** @import { Gateways, Traffic } from "../api/replies.js" */

import { rememberQuery } from "../address.js";
import { Poller } from "../api/poller.js";
import { getGateways, getTraffic } from "../api/service.js";
import { session } from "../session.js";
import { el } from "../ui/dom.js";
import { select } from "../ui/fields.js";
import { compact, count, percent, plural } from "../ui/format.js";
import { card, live, whenLoaded } from "../ui/panel.js";
import { table } from "../ui/table.js";
import { emptyState, identifier, notice, pageHeader } from "../ui/widgets.js";
import { chart } from "./chart.js";
import { gapsNote } from "./gaps.js";
import { ALL_OUTCOMES, requestCount } from "./outcomes.js";
import { RANGES } from "./ranges.js";
import { rankings } from "./rankings.js";

/**
 * @param {Address} address
 * @param {AbortSignal} signal
 */
export function trafficView({ query }, signal) {
  const range = select(RANGES, query.get("last") ?? "15m", { "aria-label": "Time range" });
  const rules = [{ value: "", label: "All rules" }, ...session.me.rules];
  const rule = select(rules, query.get("rule"), { "aria-label": "Rule" });
  const filters = () => ({ last: range.value, rule: rule.value });
  const traffic = new Poller((signal) => getTraffic(filters(), signal), signal);
  const gateways = new Poller(getGateways, signal);

  function applyFilters() {
    rememberQuery(filters());
    traffic.restart();
  }
  range.onchange = applyFilters;
  rule.onchange = applyFilters;

  return el(
    "div",
    { class: "page" },
    pageHeader("Traffic", rule, range),
    whenLoaded(gateways, missingReportsNotice),
    el(
      "section",
      { class: "card", "aria-label": "Requests" },
      live(traffic, totals),
      chart(traffic, signal),
      whenLoaded(traffic, gapsNote),
    ),
    rankings(traffic),
    whenLoaded(traffic, (value) => card("By rule", ruleTable(value))),
  );
}

/** @param {Gateways} reply */
function missingReportsNotice({ gateways }) {
  if (gateways.length === 0) {
    const command = el("code", {}, `tollgate gateway --rules ${new URL(".", location.href)}`);
    return notice("neutral", "No gateway follows this service yet. Start one with ", command, ".");
  }
  const following = gateways.filter((gateway) => !gateway.is_stale);
  const link = el("a", { href: "#system" }, "See the gateways");
  if (following.length === 0) {
    return notice("warn", "No gateway is reporting now, so the latest traffic is missing. ", link);
  }
  const silent = following.filter((gateway) => !gateway.last_report);
  if (silent.length > 0) {
    const text = `These figures leave out ${plural(silent.length, "gateway")} with no reports. The first release sends none. `;
    return notice("warn", text, link);
  }
  return undefined;
}

/** @param {Traffic} traffic */
function totals({ totals }) {
  const figures = ALL_OUTCOMES.map(({ name, label, meaning }) =>
    el(
      "div",
      {},
      el("dt", { class: `legend ${name}`, title: meaning }, label),
      el("dd", { title: count(totals[name]) }, totals[name] < 1e6 ? count(totals[name]) : compact(totals[name])),
      el("dd", { class: "muted" }, percent(totals[name], requestCount(totals))),
    ),
  );
  return el("dl", { class: "totals" }, figures);
}

/** @param {Traffic} traffic */
function ruleTable({ rules }) {
  if (rules.length === 0) {
    return emptyState("No rule matched a request.");
  }
  return table(rules, ({ rule }) => rule, [
    { heading: "Rule", cell: ({ rule }) => identifier(rule) },
    { heading: "Allowed", style: "number", cell: ({ allowed }) => count(allowed) },
    { heading: "Denied", style: "number", cell: ({ denied }) => count(denied) },
    { heading: "Share denied", style: "number", cell: ({ allowed, denied }) => percent(denied, allowed + denied) },
    { heading: "Shadow denied", style: "number", cell: ({ shadow_denied }) => count(shadow_denied) },
    { heading: "Failed", style: "number", cell: ({ failed }) => count(failed) },
  ]);
}
