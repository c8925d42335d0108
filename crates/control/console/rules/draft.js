// The text in the editor. It outlives the view and an expired token, and only the user replaces an edited one.

/** @import { RulesFile } from "../api/replies.js" */

import { merge } from "./merge.js";

class Draft extends EventTarget {
  text = "";
  /** @type {RulesFile | undefined} The version that the text is an edit of. */
  base;
  /** @type {RulesFile | undefined} The version in force. */
  latest;

  get isEdited() {
    return this.base !== undefined && this.text !== this.base.text;
  }

  /** Whether a version has been saved that the text does not include. */
  get isBehind() {
    return this.base?.version !== this.latest?.version || this.base?.text !== this.latest?.text;
  }

  /** @param {string} text */
  edit(text) {
    this.text = text;
    this.#changed();
  }

  /** @param {RulesFile} latest */
  follow(latest) {
    this.latest = latest;
    if (!this.isEdited || this.text === latest.text) {
      this.discard();
    } else {
      this.#changed();
    }
  }

  /**
   * The text stays, since the user may have typed more while it was being saved.
   * @param {RulesFile} saved
   */
  markSaved(saved) {
    // The user has signed out meanwhile.
    if (this.base === undefined) {
      return;
    }
    this.base = saved;
    this.latest = saved;
    this.#changed();
  }

  discard() {
    this.base = this.latest;
    this.edit(this.latest?.text ?? "");
  }

  forget() {
    this.latest = undefined;
    this.discard();
  }

  /** Brings the latest version's changes into the text, and returns the number of conflicts. */
  mergeLatest() {
    const { base, latest } = this;
    if (!base || !latest) {
      return 0;
    }
    const { text, conflicts } = merge(base.text, this.text, latest.text, `version ${latest.version}`);
    this.base = latest;
    this.edit(text);
    return conflicts;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

export const draft = new Draft();
