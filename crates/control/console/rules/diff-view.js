// Shows the changes between two texts, with a few lines around each.

/** @import { Change } from "./diff.js" */

import { el } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { emptyState, muted } from "../ui/widgets.js";
import { diffLines } from "./diff.js";

const CONTEXT_LINES = 3;
const MAX_SHOWN_LINES = 3000;
/** @typedef {{ tag: "ins" | "del" | "span", number?: number, text: string }} Line One with no number is a gap. */

/**
 * @param {string} before
 * @param {string} after
 */
export function diffView(before, after) {
  const oldLines = before.split("\n");
  const changes = diffLines(oldLines, after.split("\n"));
  if (changes.length === 0) {
    return emptyState("There is no difference.");
  }
  const lines = withContext(oldLines, changes);
  const added = lines.filter(({ tag }) => tag === "ins").length;
  const removed = lines.filter(({ tag }) => tag === "del").length;
  const shown = lines.slice(0, MAX_SHOWN_LINES);
  if (shown.length < lines.length) {
    shown.push({ tag: "span", text: `${plural(lines.length - shown.length, "more line")} not shown` });
  }
  const elements = shown.map(({ tag, number, text }) =>
    el(tag, { "data-number": number, class: number === undefined && "gap" }, el("span", {}, text)),
  );
  return el(
    "div",
    { class: "stack" },
    el("div", { class: "diff", tabindex: 0, role: "group", "aria-label": "Changes" }, elements),
    muted(`${plural(added, "line")} added, ${plural(removed, "line")} removed`),
  );
}

/**
 * A removed line has its old number, and the others have their new ones.
 * @param {string[]} oldLines
 * @param {Change[]} changes
 */
function withContext(oldLines, changes) {
  /** @type {Line[][]} */
  const pieces = [];
  let next = 0;
  let growth = 0;

  /** @param {number} end */
  function showUnchanged(end) {
    pieces.push(numbered("span", oldLines.slice(next, end), next + growth));
    next = end;
  }

  for (const [index, change] of changes.entries()) {
    const skipped = change.start - CONTEXT_LINES - next;
    if (skipped > 0) {
      pieces.push([{ tag: "span", text: plural(skipped, "unchanged line") }]);
      next += skipped;
    }
    showUnchanged(change.start);
    pieces.push(numbered("del", oldLines.slice(change.start, change.end), change.start));
    pieces.push(numbered("ins", change.lines, change.start + growth));
    growth += change.lines.length - (change.end - change.start);
    next = change.end;
    showUnchanged(Math.min(next + CONTEXT_LINES, changes[index + 1]?.start ?? oldLines.length));
  }
  return pieces.flat();
}

/**
 * @param {Line["tag"]} tag
 * @param {string[]} texts
 * @param {number} firstIndex
 * @returns {Line[]}
 */
function numbered(tag, texts, firstIndex) {
  return texts.map((text, offset) => ({ tag, number: firstIndex + offset + 1, text }));
}
