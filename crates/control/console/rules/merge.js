// Combines two edits of one text.

/** @import { Change } from "./diff.js" */

import { diffLines } from "./diff.js";

/** @typedef {{ start: number, end: number, mine: Change[], theirs: Change[] }} Region Lines that changes touch. */

/**
 * Where both changed the same lines, both versions are kept between markers. Those are not TOML, so cannot be saved.
 * @param {string} base
 * @param {string} mine
 * @param {string} theirs
 * @param {string} theirName
 */
export function merge(base, mine, theirs, theirName) {
  const lines = base.split("\n");
  const regions = toRegions(diffLines(lines, mine.split("\n")), diffLines(lines, theirs.split("\n")));
  /** @type {Change[]} */
  const changes = [];
  let conflicts = 0;
  for (const region of regions) {
    const myLines = applyChanges(lines, region.mine, region);
    const theirLines = applyChanges(lines, region.theirs, region);
    if (region.mine.length === 0) {
      changes.push({ ...region, lines: theirLines });
    } else if (region.theirs.length === 0 || myLines.join("\n") === theirLines.join("\n")) {
      changes.push({ ...region, lines: myLines });
    } else {
      conflicts++;
      changes.push({
        ...region,
        lines: ["<<<<<<< yours", ...myLines, "=======", ...theirLines, `>>>>>>> ${theirName}`],
      });
    }
  }
  return { text: applyChanges(lines, changes, { start: 0, end: lines.length }).join("\n"), conflicts };
}

/**
 * Changes that overlap or adjoin share a region.
 * @param {Change[]} mine
 * @param {Change[]} theirs
 */
function toRegions(mine, theirs) {
  /** @type {Region[]} */
  const regions = [];
  for (const change of [...mine, ...theirs].sort((a, b) => a.start - b.start)) {
    let region = regions.at(-1);
    if (!region || change.start > region.end) {
      region = { start: change.start, end: change.end, mine: [], theirs: [] };
      regions.push(region);
    }
    region.end = Math.max(region.end, change.end);
    region[mine.includes(change) ? "mine" : "theirs"].push(change);
  }
  return regions;
}

/**
 * What a range of lines becomes.
 * @param {string[]} lines
 * @param {Change[]} changes
 * @param {{ start: number, end: number }} range
 */
function applyChanges(lines, changes, { start, end }) {
  const pieces = [];
  let next = start;
  for (const change of changes) {
    pieces.push(lines.slice(next, change.start), change.lines);
    next = change.end;
  }
  pieces.push(lines.slice(next, end));
  return pieces.flat();
}
