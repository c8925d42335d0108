// Blocking and unblocking a client, an account, an address or a network.

/** @import { Block, ClientDetails } from "../api/replies.js" */

import { deleteBlock, getClient, getGateways, putBlock } from "../api/service.js";
import { session } from "../session.js";
import { openAfter } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { field, optionalValue, select, textInput } from "../ui/fields.js";
import { dateTime, sentence } from "../ui/format.js";
import { patch } from "../ui/patch.js";
import { reportDone } from "../ui/toast.js";
import { accountLink, button, clientLink, identifier, muted, notice } from "../ui/widgets.js";
import { describeEnd } from "./describe.js";
import { editClient } from "./edit.js";
import { oldGatewaysNotice } from "./enforcement.js";

const OTHER_DURATION = "other";
const DURATIONS = [
  { value: "15m", label: "15 minutes" },
  { value: "1h", label: "1 hour" },
  { value: "24h", label: "24 hours" },
  { value: "7d", label: "7 days" },
  { value: "30d", label: "30 days" },
  { value: "", label: "No end" },
  { value: OTHER_DURATION, label: "Another duration…" },
];
/** Whom a block on each kind of id reaches, when that is more than one client. */
const WIDER_REACH = {
  client: undefined,
  address: "every client that calls from this address",
  network: "every client that calls from this network",
  account: "every client of this account",
};

/** @param {string} id */
export function openBlockDialog(id) {
  openAfter(Promise.all([getClient(id), getGateways()]), ([client, gateways]) => {
    const duration = durationField();
    const reason = textInput();
    const body = [
      reachNotice(client),
      (client.warnings ?? []).map((warning) => notice("warn", sentence(warning))),
      oldGatewaysNotice(gateways),
      duration.element,
      field("Reason", reason, "For your colleagues. The caller does not see it."),
    ];
    const bindings = [{ input: reason, valueIn: (/** @type {ClientDetails} */ latest) => ownBlock(latest)?.reason }];
    const title = ownBlock(client) ? "Replace the block" : `Block this ${client.kind}`;
    editClient(client, { title, body, bindings, submitLabel: "Block", isDangerous: true }, async (latest) => {
      const block = await putBlock(latest, { for: duration.value(), reason: optionalValue(reason) });
      reportDone([identifier(id), ` is blocked ${describeEnd(block.until)}.`], block.warnings);
    });
  });
}

function durationField() {
  const choice = select(DURATIONS, "1h", { autofocus: true });
  const other = textInput({ required: true, pattern: ".*\\S.*", placeholder: "90m" });
  const otherField = field("Duration", other);
  const slot = el("div", { class: "contents" });
  choice.onchange = () => patch(slot, choice.value === OTHER_DURATION && otherField);
  const hint = "The caller gets 429 until the block ends, or 403 if it has no end.";
  return {
    element: el("div", { class: "stack" }, field("For", choice, hint), slot),
    value: () => optionalValue(choice.value === OTHER_DURATION ? other : choice),
  };
}

/** @param {ClientDetails} client */
function reachNotice({ kind, account }) {
  const reach = WIDER_REACH[kind];
  if (reach) {
    return notice("warn", `This blocks ${reach}.`);
  }
  if (account) {
    return notice("neutral", "The other clients of ", accountLink(account), " are not blocked.");
  }
  return undefined;
}

/** @param {ClientDetails} client */
export function ownBlock(client) {
  return client.blocks?.find((block) => block.id === client.id);
}

/**
 * One notice for each block that covers a client.
 * @param {ClientDetails} client
 */
export function blockNotices(client) {
  return (client.blocks ?? []).map((block) => {
    const isOwn = block === ownBlock(client);
    const element = notice(
      "bad",
      el("b", {}, `Blocked ${describeEnd(block.until)}`),
      !isOwn && [", as part of ", clientLink(block.id)],
      block.reason && el("p", {}, el("bdi", {}, block.reason)),
      block.by && block.at && el("p", {}, muted("By ", el("bdi", {}, block.by), ` on ${dateTime(block.at)}`)),
    );
    if (session.hasRole("support")) {
      element.append(button("Unblock", () => openUnblockDialog(block)));
    }
    return element;
  });
}

/** @param {Block} block */
function openUnblockDialog({ id }) {
  openAfter(getClient(id), (client) => {
    const reach = WIDER_REACH[client.kind];
    const body = reach ? notice("warn", `This lifts the block from ${reach}.`) : undefined;
    editClient(client, { title: `Unblock this ${client.kind}`, body, submitLabel: "Unblock" }, async (latest) => {
      await deleteBlock(latest);
      const others = (client.blocks ?? []).filter((block) => block !== ownBlock(client));
      const warnings = others.map((block) => `it is still blocked as part of ${block.id}`);
      reportDone(["The block on ", identifier(id), " is lifted."], warnings);
    });
  });
}
