// A dialog that changes a client, and never overwrites what somebody else has changed meanwhile.

/** @import { ClientDetails } from "../api/replies.js" */
/** @import { ClientRef } from "../api/service.js" */
/** @import { DialogOptions } from "../ui/dialog.js" */
/** @import { Input } from "../ui/fields.js" */

import { hasStatus } from "../api/request.js";
import { getClient } from "../api/service.js";
import { openDialog } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { setValue } from "../ui/fields.js";
import { identifier } from "../ui/widgets.js";
import { describeClient } from "./describe.js";

/** @typedef {{ input: Input, valueIn: (client: ClientDetails) => string | undefined }} Binding */

/**
 * After a conflict, the fields that the user has not touched take the new values, and the user may submit again.
 * @param {ClientDetails} client
 * @param {DialogOptions & { bindings?: Binding[] }} options
 * @param {(client: ClientRef) => Promise<void>} write
 */
export function editClient(client, options, write) {
  const { bindings = [] } = options;
  let base = client;
  for (const { input, valueIn } of bindings) {
    setValue(input, valueIn(base) ?? "");
  }

  async function rebase() {
    const latest = await getClient(client.id);
    for (const { input, valueIn } of bindings) {
      if (input.value === (valueIn(base) ?? "")) {
        setValue(input, valueIn(latest) ?? "");
      }
    }
    base = latest;
  }

  const body = el("div", { class: "stack" }, subject(client.id), options.body);
  openDialog({ ...options, body }, async () => {
    try {
      await write(base);
    } catch (error) {
      if (!hasStatus(error, 412)) {
        throw error;
      }
      await rebase();
      throw new Error(
        `Nothing was saved, because this client was changed meanwhile. It now has ${describeClient(base)}. ` +
          "Check the form, and submit it again.",
      );
    }
  });
}

/**
 * Names whom a dialog is about.
 * @param {string} id
 */
export function subject(id) {
  return el("p", { class: "subject" }, identifier(id));
}
