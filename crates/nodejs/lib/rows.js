// Reads results from the array of numbers that src/rows.rs writes. That is far cheaper than building objects natively.

/** @import { Decision, Source } from "../types/index.js" */

const ROW_LENGTH = 11;
const MAX_ROWS = 256;

const ID = 0;
const IS_DECISION = 1;
const ALLOWED = 2;
const LIMIT = 3;
const REMAINING = 4;
const RETRY_AFTER_MS = 5;
const RESET_AFTER_MS = 6;
const HOLD_MS = 7;
const WHICH = 8;
const BANNED = 9;
const SOURCE = 10;

/** @type {Source[]} */
const SOURCES = ["store", "recent_denial", "synced", "failed_local", "failed_open", "failed_closed"];

const rows = new Float64Array(ROW_LENGTH * MAX_ROWS);

/** @param {number} row */
function idAt(row) {
  return rows[row * ROW_LENGTH + ID];
}

/** @param {number} row */
function isDecisionAt(row) {
  return rows[row * ROW_LENGTH + IS_DECISION] === 1;
}

/**
 * @param {number} row
 * @returns {Decision}
 */
function decisionAt(row) {
  const start = row * ROW_LENGTH;
  const retryAfterMs = rows[start + RETRY_AFTER_MS];
  return {
    allowed: rows[start + ALLOWED] === 1,
    limit: rows[start + LIMIT],
    remaining: rows[start + REMAINING],
    retryAfterMs: retryAfterMs < 0 ? null : retryAfterMs,
    resetAfterMs: rows[start + RESET_AFTER_MS],
    holdMs: rows[start + HOLD_MS],
    which: rows[start + WHICH],
    banned: rows[start + BANNED] === 1,
    source: SOURCES[rows[start + SOURCE]],
  };
}

module.exports = { MAX_ROWS, decisionAt, idAt, isDecisionAt, rows };
