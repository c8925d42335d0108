// Says what the history lacks.

/** @import { HistoryGaps } from "../api/replies.js" */

import { el } from "../ui/dom.js";
import { plural, sentence } from "../ui/format.js";
import { notice } from "../ui/widgets.js";

/** @param {HistoryGaps} gaps */
export function gapsNote({ fault, unattributed_denials: unattributed }) {
  if (fault) {
    return el("div", { class: "padded" }, notice("warn", `The latest traffic is missing. ${sentence(fault)}`));
  }
  if (unattributed) {
    const text = `The history has no client for ${plural(unattributed, "denial")}, so small counts may be missing.`;
    return el("small", { class: "padded" }, text);
  }
  return undefined;
}
