// Editing the rules, and saving them after a look at the changes.

/** @import { RulesFile } from "../api/replies.js" */

import { Poller, refreshAll } from "../api/poller.js";
import { hasStatus, messageOf } from "../api/request.js";
import { dryRun, getRules, putRules } from "../api/service.js";
import { session } from "../session.js";
import { confirmDialog, openDialog } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { plural, sentence } from "../ui/format.js";
import { live } from "../ui/panel.js";
import { patch } from "../ui/patch.js";
import { reportDone, toast } from "../ui/toast.js";
import { badge, button, notice, row } from "../ui/widgets.js";
import { diffView } from "./diff-view.js";
import { draft } from "./draft.js";
import { Editor } from "./editor.js";
import { STARTER_RULES } from "./starter.js";

const BEHIND = "Nothing was saved, because the rules were changed meanwhile. Your text is still here.";

/** @param {AbortSignal} signal */
export function editorCard(signal) {
  /** @type {RulesFile | undefined} */
  let known;
  const rules = new Poller((signal) => getRules(known, signal), signal);
  const editor = new Editor();
  const header = el("header");
  const notices = el("div", { class: "notices", role: "alert" });
  /** @type {string[]} */
  let faults = [];
  let isSaving = false;

  function draw() {
    editor.element.hidden = draft.base === undefined;
    editor.show(draft.text);
    patch(header, title(), session.hasRole("admin") && draft.base && controls(isSaving, save));
    const faultNotices = faults.map((fault) => notice("bad", fault));
    patch(notices, faultNotices, draft.isBehind && behindNotice(), starterNotice());
  }

  async function save() {
    faults = [];
    isSaving = true;
    draw();
    try {
      faults = await reviewAndSave(signal);
    } catch (error) {
      faults = [hasStatus(error, 412) ? BEHIND : messageOf(error)];
    }
    isSaving = false;
    if (signal.aborted && faults.length > 0) {
      toast("bad", faults.join(" "));
    }
    draw();
    pointAtFault(editor, faults);
  }

  editor.input.readOnly = !session.hasRole("admin");
  editor.input.oninput = () => draft.edit(editor.input.value);
  let checkedText = draft.text;
  function onDraftChange() {
    if (draft.text !== checkedText) {
      checkedText = draft.text;
      faults = [];
      editor.clearFault();
    }
    draw();
  }
  draft.addEventListener("change", onDraftChange, { signal });
  rules.subscribe(() => {
    if (rules.error !== undefined) {
      // The service may come back with another database, whose versions have the same numbers.
      known = undefined;
    } else if (rules.value && rules.value !== known) {
      known = rules.value;
      draft.follow(known);
    }
  });
  draw();
  const loading = live(rules, () => undefined);
  return el("section", { class: "card", "aria-label": "Editor" }, header, loading, notices, editor.element);
}

function title() {
  const version = draft.base?.version;
  return row(
    el("h2", {}, version ? `Version ${version}` : "The rules file"),
    draft.isEdited && badge("warn", "Unsaved changes"),
    !draft.isEdited && Boolean(version) && badge("good", "In force"),
  );
}

/**
 * @param {boolean} isSaving
 * @param {() => void} save
 */
function controls(isSaving, save) {
  const disabled = isSaving || !draft.isEdited;
  return row(
    button("Discard", discard, { class: "quiet", disabled }),
    button("Review and save", save, { class: "primary", disabled, "aria-busy": String(isSaving) }),
  );
}

async function discard() {
  const body = diffView(draft.base?.text ?? "", draft.text);
  const options = { title: "Discard these changes?", body, submitLabel: "Discard", isDangerous: true, isWide: true };
  if (await confirmDialog(options)) {
    draft.discard();
  }
}

/**
 * @param {AbortSignal} signal Says when the view is left.
 * @returns {Promise<string[]>} Why the text cannot be saved.
 */
async function reviewAndSave(signal) {
  const { base, text } = draft;
  const { version, refusals } = await dryRun(text);
  if (version !== base?.version || draft.isBehind) {
    refreshAll();
    return [BEHIND];
  }
  if (refusals.length > 0 || signal.aborted) {
    return refusals.map(sentence);
  }
  const body = diffView(base.text, text);
  if (await confirmDialog({ title: "Put these changes in force?", body, submitLabel: "Save", isWide: true })) {
    const saved = await putRules(text, base.version);
    draft.markSaved({ version: saved.version, text });
    reportDone(`Version ${saved.version} is in force.`);
  }
  return [];
}

/**
 * @param {Editor} editor
 * @param {string[]} faults
 */
function pointAtFault(editor, faults) {
  const place = faults.join("\n").match(/^Line (\d+), column (\d+):/m);
  if (place) {
    editor.pointAt(Number(place[1]), Number(place[2]));
  }
}

function behindNotice() {
  const { base, latest } = draft;
  if (!base || !latest) {
    return undefined;
  }
  const element = notice("warn", `Version ${latest.version} was saved while you were editing.`);
  element.append(
    row(
      button("See its changes", () => showChanges(base, latest)),
      button("Merge into mine", mergeLatest),
    ),
  );
  return element;
}

/**
 * @param {RulesFile} base
 * @param {RulesFile} latest
 */
function showChanges(base, latest) {
  const title = `From version ${base.version} to ${latest.version}`;
  openDialog({ title, body: diffView(base.text, latest.text), isWide: true });
}

function mergeLatest() {
  const conflicts = draft.mergeLatest();
  if (conflicts > 0) {
    toast("warn", `You both changed ${plural(conflicts, "place")}. Choose between the lines after "<<<<<<<".`);
  } else {
    reportDone("The editor has both sets of changes. Yours are not saved yet.");
  }
}

function starterNotice() {
  if (draft.base?.version !== 0 || draft.isEdited) {
    return undefined;
  }
  const element = notice("neutral", "There are no rules yet.");
  if (session.hasRole("admin")) {
    element.append(button("Start from an example", () => draft.edit(STARTER_RULES)));
  }
  return element;
}
