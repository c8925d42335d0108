// Numbers, times and sentences as people read them. Times are in the browser's zone.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const PERCENT = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });
const DURATION_UNITS = [
  { name: "d", seconds: 86_400 },
  { name: "h", seconds: 3600 },
  { name: "min", seconds: 60 },
  { name: "s", seconds: 1 },
];

/** @typedef {string | number} Time RFC 3339, or milliseconds since 1970. */

/** @param {number} number */
export function count(number) {
  return Math.round(number).toLocaleString("en");
}

/** @param {number} number */
export function compact(number) {
  return COMPACT.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const share = whole > 0 ? part / whole : 0;
  return share > 0 && share < 0.001 ? "<0.1%" : PERCENT.format(share);
}

/**
 * In its two largest units, such as "1 h 30 min".
 * @param {number} seconds
 */
export function duration(seconds) {
  const index = DURATION_UNITS.findIndex((unit) => seconds >= unit.seconds);
  const large = DURATION_UNITS[index];
  const small = DURATION_UNITS[index + 1];
  if (!large || !small) {
    return `${Math.ceil(seconds)} s`;
  }
  const smallCount = Math.round(seconds / small.seconds);
  const ratio = large.seconds / small.seconds;
  const rest = smallCount % ratio;
  const text = `${count(Math.floor(smallCount / ratio))} ${large.name}`;
  return rest > 0 ? `${text} ${rest} ${small.name}` : text;
}

/** @param {Time} time */
export function secondsUntil(time) {
  return (new Date(time).getTime() - Date.now()) / 1000;
}

/** @param {Time} time */
export function ago(time) {
  const seconds = -secondsUntil(time);
  return seconds < 5 ? "just now" : `${duration(seconds)} ago`;
}

/** @param {Time} time */
export function timeOfDay(time) {
  return new Date(time).toLocaleTimeString("en-GB");
}

/** @param {Time} time */
export function hourAndMinute(time) {
  return new Date(time).toLocaleTimeString("en-GB", { timeStyle: "short" });
}

/** @param {Time} time */
export function day(time) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString("en-GB", { day: "numeric", month: "short", year });
}

/** @param {Time} time */
export function dateTime(time) {
  return `${day(time)}, ${hourAndMinute(time)}`;
}

/**
 * The service's messages have no capital and no full stop.
 * @param {string} text
 */
export function sentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}
