// The versions of the rules: comparing them, and restoring one.

/** @import { Version } from "../api/replies.js" */

import { Poller } from "../api/poller.js";
import { getVersion, listVersions, restoreRules } from "../api/service.js";
import { session } from "../session.js";
import { openAfter, openDialog } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { dateTime } from "../ui/format.js";
import { card, live } from "../ui/panel.js";
import { reportDone } from "../ui/toast.js";
import { badge, button, emptyState, row } from "../ui/widgets.js";
import { diffView } from "./diff-view.js";

/** Version 0 is the empty file that a new database has. */
const NO_RULES = { value: "0", label: "Nothing" };

/** @param {AbortSignal} signal */
export function historyCard(signal) {
  const list = live(new Poller(listVersions, signal), (versions) => {
    const items = versions.map((version) => versionItem(version, versions));
    return items.length > 0 ? el("ul", { class: "items" }, items) : emptyState("Nothing has been saved yet.");
  });
  list.classList.add("scrolls");
  return card("History", list);
}

/**
 * @param {Version} item
 * @param {Version[]} versions Newest first.
 */
function versionItem({ version, created_at, restored_from }, versions) {
  const inForce = versions[0].version;
  const summary = el(
    "div",
    {},
    row(el("b", {}, `Version ${version}`), version === inForce && badge("good", "In force")),
    el("small", {}, dateTime(created_at), restored_from !== null && `, a copy of ${restored_from}`),
  );
  const restore = button("Restore", () => openRestoreDialog(version, inForce), {
    class: "quiet",
    "aria-label": `Restore version ${version}`,
  });
  const compare = button("Compare", () => openCompareDialog(version, versions), {
    class: "quiet",
    "aria-label": `Compare version ${version}`,
  });
  const mayRestore = session.hasRole("admin") && version !== inForce;
  return el("li", { "data-key": version }, summary, row(mayRestore && restore, compare));
}

/**
 * @param {number} from
 * @param {number} to
 */
async function versionDiff(from, to) {
  const [before, after] = await Promise.all([from === 0 ? { text: "" } : getVersion(from), getVersion(to)]);
  return diffView(before.text, after.text);
}

/**
 * @param {number} version
 * @param {Version[]} versions
 */
function openCompareDialog(version, versions) {
  const choices = versions.map((each) => ({ value: String(each.version), label: `Version ${each.version}` }));
  const from = select([...choices, NO_RULES], String(version - 1));
  const to = select(choices, String(version));
  const result = el("div");

  function compare() {
    // A late reply fills an element that is no longer shown.
    const slot = emptyState("Loading…");
    result.replaceChildren(slot);
    versionDiff(Number(from.value), Number(to.value)).then(
      (diff) => slot.replaceWith(diff),
      (error) => slot.replaceChildren(error.message),
    );
  }
  from.onchange = compare;
  to.onchange = compare;
  compare();
  const body = [el("div", { class: "field-pair" }, field("From", from), field("To", to)), result];
  openDialog({ title: "Compare versions", body, isWide: true });
}

/**
 * @param {number} version
 * @param {number} inForce
 */
function openRestoreDialog(version, inForce) {
  openAfter(versionDiff(inForce, version), (diff) => {
    const body = [el("p", {}, `It makes these changes to version ${inForce}.`), diff];
    openDialog({ title: `Restore version ${version}?`, body, submitLabel: "Restore", isWide: true }, async () => {
      const saved = await restoreRules(version, inForce);
      reportDone(`Version ${saved.version} is in force, with the text of version ${version}.`);
    });
  });
}
