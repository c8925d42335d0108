// Says how an action ended.

/** @import { Content } from "./dom.js" */
/** @import { Tone } from "./widgets.js" */

import { messageOf } from "../api/request.js";
import { byId, el } from "./dom.js";
import { sentence } from "./format.js";
import { iconButton, notice } from "./widgets.js";

const SUCCESS_MS = 6000;

/**
 * It replaces the last one. A success goes away by itself, and anything else stays until it is dismissed.
 * @param {Tone} tone
 * @param {Content[]} content
 */
export function toast(tone, ...content) {
  const element = notice(tone, ...content);
  element.append(iconButton("close", "Dismiss", () => element.remove()));
  byId("toasts").replaceChildren(element);
  if (tone === "good") {
    setTimeout(() => element.remove(), SUCCESS_MS);
  }
}

/**
 * @param {Content} message
 * @param {string[]} warnings Why the change may not have its whole effect.
 */
export function reportDone(message, warnings = []) {
  const paragraphs = warnings.map((warning) => el("p", {}, sentence(warning)));
  toast(warnings.length > 0 ? "warn" : "good", message, paragraphs);
}

/**
 * Runs an action that has no dialog in which to show its error.
 * @param {() => Promise<unknown>} action
 */
export async function reportFailure(action) {
  try {
    await action();
  } catch (error) {
    toast("bad", messageOf(error));
  }
}
