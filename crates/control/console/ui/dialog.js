// Modal forms. Fields are in dialogs, so that a page can refresh itself and not disturb what is being typed.

/** @import { Content } from "./dom.js" */

import { messageOf } from "../api/request.js";
import { el } from "./dom.js";
import { reportFailure, toast } from "./toast.js";
import { button, notice } from "./widgets.js";

/**
 * @typedef {object} DialogOptions
 * @property {string} title
 * @property {Content} body
 * @property {string} [submitLabel] Without it, the dialog can only be closed.
 * @property {boolean} [isDangerous]
 * @property {boolean} [isWide]
 */

/**
 * The dialog closes when `submit` succeeds. If that throws, it stays open with the error and what was typed.
 * @param {DialogOptions} options
 * @param {() => Promise<void>} [submit]
 */
export function openDialog({ title, body, submitLabel, isDangerous, isWide }, submit) {
  const dialog = el("dialog", { class: isWide && "wide", "aria-label": title });
  const fields = el("fieldset", {}, body);
  const problem = el("div", { role: "alert" });
  const cancel = button(submitLabel ? "Cancel" : "Close", () => dialog.close());
  const confirm = el("button", { type: "submit", class: isDangerous ? "danger" : "primary" }, submitLabel);
  const form = el("form", {}, el("h2", {}, title), fields, problem, el("footer", {}, cancel, submitLabel && confirm));

  /** @param {boolean} isBusy */
  function setBusy(isBusy) {
    fields.disabled = isBusy;
    confirm.disabled = isBusy;
    confirm.ariaBusy = String(isBusy);
    // A request that has been sent cannot be taken back.
    cancel.textContent = isBusy ? "Close" : "Cancel";
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    problem.replaceChildren();
    setBusy(true);
    try {
      await submit?.();
      dialog.close();
    } catch (error) {
      setBusy(false);
      if (dialog.open) {
        problem.replaceChildren(notice("bad", messageOf(error)));
        confirm.focus();
      } else {
        toast("bad", `${title}: ${messageOf(error)}`);
      }
    }
  };
  dialog.addEventListener("close", () => dialog.remove());
  dialog.append(form);
  closeDialogs();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {DialogOptions} options
 * @returns {Promise<boolean>} Whether the user agreed.
 */
export function confirmDialog(options) {
  return new Promise((resolve) => {
    const dialog = openDialog(options, async () => resolve(true));
    dialog.addEventListener("close", () => resolve(false));
  });
}

/**
 * Loads what a dialog needs, and then opens it. The page is modal meanwhile, so a late reply interrupts nothing.
 * @template T
 * @param {Promise<T>} loading
 * @param {(value: T) => void} open
 */
export async function openAfter(loading, open) {
  const waiting = openDialog({ title: "Loading…", body: undefined });
  waiting.classList.add("waiting");
  await reportFailure(async () => {
    const value = await loading;
    if (waiting.open) {
      open(value);
    }
  });
  waiting.close();
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.close();
  }
}
