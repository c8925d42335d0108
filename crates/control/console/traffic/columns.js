// The arithmetic of the chart: its columns, and the marks on its axes. Times are milliseconds since 1970.

/** @import { Counts, Traffic } from "../api/replies.js" */

import { ALL_OUTCOMES } from "./outcomes.js";

/** @typedef {{ start: number, counts?: Counts }} Column It has no counts if no gateway reported. */

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86_400;
/** Lengths of time that people count in, in seconds. */
const ROUND_SECONDS = [
  ...[1, 2, 4, 10, 12, 20, 30],
  ...[1, 2, 5, 10, 15, 20, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 5, 7, 14].map((days) => days * DAY),
];

/**
 * The shortest round length that is a whole number of steps.
 * @param {number} atLeast
 * @param {number} step
 */
export function roundSeconds(atLeast, step = 1) {
  const round = ROUND_SECONDS.find((seconds) => seconds >= atLeast && seconds % step === 0);
  return round ?? Math.ceil(atLeast / step) * step;
}

/**
 * Columns start at round times, so that a refresh does not move points from one column to another.
 * @param {Traffic} traffic
 * @param {number} maxColumns
 */
export function toColumns(traffic, maxColumns) {
  const from = Date.parse(traffic.from);
  const to = Date.parse(traffic.to);
  const seconds = roundSeconds((to - from) / 1000 / maxColumns, traffic.step);
  const length = seconds * 1000;
  const first = Math.floor(from / length) * length;
  /** @type {Column[]} */
  const columns = [];
  for (let start = first; start < to; start += length) {
    columns.push({ start });
  }
  for (const point of traffic.points) {
    const column = columns[Math.floor((Date.parse(point.time) - first) / length)];
    if (column) {
      column.counts ??= { allowed: 0, denied: 0, blocked: 0, failed: 0, shadow_denied: 0 };
      for (const { name } of ALL_OUTCOMES) {
        column.counts[name] += point[name];
      }
    }
  }
  return { columns, seconds };
}

/**
 * Round counts from 0 to at least the highest.
 * @param {number} highest
 */
export function countTicks(highest) {
  const roughStep = Math.max(1, highest / 4);
  const magnitude = 10 ** Math.floor(Math.log10(roughStep));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= roughStep) ?? 10);
  return Array.from({ length: Math.max(1, Math.ceil(highest / step)) + 1 }, (_, index) => index * step);
}

/**
 * Round times in the browser's zone.
 * @param {number} from
 * @param {number} to
 * @param {number} seconds The time between them.
 */
export function timeTicks(from, to, seconds) {
  const step = seconds * 1000;
  const offset = new Date(from).getTimezoneOffset() * 60_000;
  const ticks = [];
  for (let time = Math.ceil((from - offset) / step) * step + offset; time < to; time += step) {
    ticks.push(time);
  }
  return ticks;
}
