// The outcomes that gateways count.

/** @import { Counts } from "../api/replies.js" */

/** @typedef {{ name: keyof Counts, label: string, meaning: string }} Outcome Its name is also the class of its color. */

/** @type {Outcome[]} Each request has one of these. */
export const OUTCOMES = [
  { name: "allowed", label: "Allowed", meaning: "Went ahead" },
  { name: "denied", label: "Denied", meaning: "Over a limit, or under a ban" },
  { name: "blocked", label: "Blocked", meaning: "Met a block, or a [[deny]] entry" },
  { name: "failed", label: "Failed", meaning: "Could not be decided, as when a node is down" },
];

/** @type {Outcome} A shadow rule would have denied the request. That is besides its real outcome. */
export const SHADOW_DENIED = {
  name: "shadow_denied",
  label: "Shadow denied",
  meaning: "Went ahead, but a shadow rule would have denied it",
};

export const ALL_OUTCOMES = [...OUTCOMES, SHADOW_DENIED];

/** @param {Counts} counts */
export function requestCount(counts) {
  return OUTCOMES.reduce((sum, { name }) => sum + counts[name], 0);
}
