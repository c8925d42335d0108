// A client's terms, in words.

/** @import { ClientDetails, Override } from "../api/replies.js" */

import { dateTime, duration, secondsUntil } from "../ui/format.js";

/** @param {ClientDetails} client */
export function describeClient(client) {
  const parts = [
    client.tier && `the tier ${client.tier}`,
    client.account && `the account ${client.account}`,
    client.entry?.billing_start && `the billing start ${client.entry.billing_start}`,
  ];
  for (const [rule, override] of Object.entries(client.overrides ?? {})) {
    parts.push(`${describeLimits(override)} on ${rule}`);
  }
  const blocks = client.blocks ?? [];
  parts.push(blocks.length > 0 ? `a block ${describeEnd(blocks[0].until)}` : "no block");
  return new Intl.ListFormat("en").format(parts.filter((part) => part !== undefined));
}

/** @param {Override} override */
export function describeLimits({ limits }) {
  return limits.length > 0 ? limits.join(", ") : "no limit";
}

/** @param {string | undefined} until */
export function describeEnd(until) {
  if (until === undefined) {
    return "with no end";
  }
  const seconds = secondsUntil(until);
  return seconds > 0 ? `until ${dateTime(until)} (${duration(seconds)} left)` : `which ended on ${dateTime(until)}`;
}
