// When a client was denied, and by which limit.

/** @import { Denial, Denials } from "../api/replies.js" */

import { Poller } from "../api/poller.js";
import { getDenials } from "../api/service.js";
import { gapsNote } from "../traffic/gaps.js";
import { RANGES } from "../traffic/ranges.js";
import { select } from "../ui/fields.js";
import { count, dateTime, day, hourAndMinute, timeOfDay } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { card, live } from "../ui/panel.js";
import { table } from "../ui/table.js";
import { badge, emptyState, identifier, muted } from "../ui/widgets.js";

const PAGE_SIZE = 12;

/**
 * @param {string} client
 * @param {AbortSignal} signal
 */
export function denialsCard(client, signal) {
  const range = select(RANGES, "2d", { "aria-label": "Time range" });
  /** @type {Pager<{ from: string, to: string }>} */
  const pager = new Pager(() => denials.restart());
  const query = () => ({ client, limit: PAGE_SIZE, ...(pager.cursor ?? { last: range.value }) });
  /** @type {Poller<Denials>} */
  const denials = new Poller((signal) => getDenials(query(), signal), signal);
  range.onchange = () => pager.rewind();
  const list = live(denials, (reply) => [denialTable(reply), pager.controls(olderRange(reply)), gapsNote(reply)]);
  return card("Recent denials", list, range);
}

/**
 * The range that has the rows left out. A page may end within a step, so the next one repeats that step.
 * @param {Denials} reply
 */
function olderRange({ denials, from, step, is_truncated }) {
  const oldest = denials.at(-1);
  if (!is_truncated || !oldest) {
    return undefined;
  }
  const isOneStep = oldest.time === denials[0].time;
  return { from, to: new Date(Date.parse(oldest.time) + (isOneStep ? 0 : step * 1000)).toISOString() };
}

/** @param {Denials} reply */
function denialTable({ denials, step }) {
  if (denials.length === 0) {
    return emptyState("Gateways have reported none in this time.");
  }
  return table(denials, ({ time, rule, policy, outcome }) => JSON.stringify([time, rule, policy, outcome]), [
    { heading: "Time", style: "nowrap", cell: ({ time }) => period(time, step) },
    { heading: "Outcome", cell: outcomeBadge },
    { heading: "Rule", cell: ({ rule }) => rule && identifier(rule) },
    { heading: "Limit", cell: ({ policy }) => policy && muted(policy) },
    { heading: "Requests", style: "number", cell: (denial) => count(denial.count) },
  ]);
}

/**
 * @param {string} start
 * @param {number} seconds
 */
function period(start, seconds) {
  if (seconds < 60) {
    return `${day(start)}, ${timeOfDay(start)}`;
  }
  return `${dateTime(start)}–${hourAndMinute(Date.parse(start) + seconds * 1000)}`;
}

/** @param {Denial} denial */
function outcomeBadge({ outcome }) {
  switch (outcome) {
    case "denied":
      return badge("warn", "Denied");
    case "banned":
      return badge("bad", "Banned");
    case "blocked":
      return badge("bad", "Blocked");
    case "forbidden":
      return badge("bad", "Deny list");
    case "refused":
      return badge("neutral", "Refused");
    case "shadow_denied":
      return badge("shadow", "Shadow only");
  }
}
