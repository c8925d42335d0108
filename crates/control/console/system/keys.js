// The raw keys in the store: looking one up, and resetting, banning or unbanning it.

/** @import { Address } from "../address.js" */
/** @import { Store, StoredKey } from "../api/replies.js" */
/** @import { KeyRef } from "../api/service.js" */

import { decodeLeniently, queryString } from "../address.js";
import { Poller } from "../api/poller.js";
import { changeKey, getStore, lookUpKey } from "../api/service.js";
import { subject } from "../clients/edit.js";
import { session } from "../session.js";
import { openDialog } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { field, textInput } from "../ui/fields.js";
import { count, duration, plural } from "../ui/format.js";
import { card, live, whenLoaded } from "../ui/panel.js";
import { table } from "../ui/table.js";
import { reportDone } from "../ui/toast.js";
import { badge, button, emptyState, identifier, notice, row } from "../ui/widgets.js";

const REACH = "This affects every request that is counted on this key, which may be those of many clients.";

/**
 * @param {Address} address
 * @param {AbortSignal} signal
 */
export function storeKeys({ query }, signal) {
  if (!session.me.has_store) {
    return card("Store keys", emptyState("Start the rules service with --store to look up keys."));
  }
  const key = query.get("key") ?? "";
  const encoded = query.get("encoded");
  const label = "A key, such as rl:ip=192.0.2.7";
  const input = textInput({ type: "search", "aria-label": "Key", placeholder: label, required: true, value: key });
  const form = el("form", { class: "card toolbar" }, input, el("button", { type: "submit" }, "Look up"));
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = keyAddress(input.value.trim());
  };
  return el(
    "div",
    { class: "stack" },
    form,
    key && keyCard(key, encoded ? { encoded_key: encoded } : { key }, signal),
    card("Hottest keys", live(new Poller(getStore, signal), hottestKeys)),
  );
}

/**
 * @param {string} key
 * @param {string} [encoded]
 */
function keyAddress(key, encoded) {
  return `#system/keys${queryString({ key, encoded })}`;
}

/**
 * A gateway percent-encodes an id in a key. The key is shown as it is, with its decoded form below.
 * @param {string} key
 */
function readableKey(key) {
  const decoded = decodeLeniently(key);
  return [identifier(key), decoded !== key && el("small", {}, identifier(decoded))];
}

/** @param {Store} store */
function hottestKeys({ hottest }) {
  if (hottest.length === 0) {
    return emptyState("The nodes have had no hits lately.");
  }
  return table(hottest, ({ encoded_key }) => encoded_key, [
    {
      heading: "Key",
      cell: ({ key, encoded_key }) =>
        el("a", { href: keyAddress(key, encoded_key), class: "client-link" }, readableKey(key)),
    },
    { heading: "Hits a second", style: "number", cell: ({ per_second }) => count(per_second) },
  ]);
}

/**
 * @param {string} name
 * @param {KeyRef} key
 * @param {AbortSignal} signal
 */
function keyCard(name, key, signal) {
  const lookup = new Poller((signal) => lookUpKey(key, signal), signal);
  const controls = whenLoaded(lookup, ({ keys: [stored] }) => [
    stored?.counters.length > 0 && button("Reset", () => openResetDialog(name, key)),
    stored?.ban_ms > 0 && button("Unban", () => openUnbanDialog(name, key)),
    button("Ban", () => openBanDialog(name, key), { class: "caution" }),
  ]);
  const header = el("header", {}, el("h2", {}, readableKey(name)), session.hasRole("support") && row(controls));
  const body = live(lookup, ({ keys: [stored] }) => (stored ? contents(stored) : emptyState("It holds nothing.")));
  return el("section", { class: "card", "aria-label": "Stored key" }, header, body);
}

/** @param {StoredKey} key */
function contents({ ban_ms, strikes, counters }) {
  const penalties = row(
    ban_ms > 0 && badge("bad", `Banned for ${duration(ban_ms / 1000)} more`),
    strikes > 0 && badge("warn", plural(strikes, "strike")),
  );
  const counterTable = table(counters, ({ name, algo, window_ms }) => `${name} ${algo} ${window_ms}`, [
    { heading: "Counter", cell: ({ name }) => identifier(name) },
    { heading: "Algorithm", cell: ({ algo }) => algo },
    { heading: "Window", style: "number", cell: ({ window_ms }) => duration(window_ms / 1000) },
    { heading: "Used", style: "number", cell: ({ used }) => count(used) },
    { heading: "Clear in", style: "number", cell: ({ reset_ms }) => duration(reset_ms / 1000) },
  ]);
  return [ban_ms + strikes > 0 && el("div", { class: "padded" }, penalties), counters.length > 0 && counterTable];
}

/**
 * @param {string} name
 * @param {KeyRef} key
 */
function openResetDialog(name, key) {
  const body = [subject(name), notice("warn", REACH)];
  openDialog({ title: "Reset this key?", body, submitLabel: "Reset", isDangerous: true }, async () => {
    await changeKey("reset", key);
    reportDone("The key is reset.");
  });
}

/**
 * @param {string} name
 * @param {KeyRef} key
 */
function openUnbanDialog(name, key) {
  const body = [subject(name), notice("warn", REACH)];
  openDialog({ title: "Unban this key?", body, submitLabel: "Unban" }, async () => {
    await changeKey("unban", key);
    reportDone("The key's ban is lifted.");
  });
}

/**
 * @param {string} name
 * @param {KeyRef} key
 */
function openBanDialog(name, key) {
  const length = textInput({ value: "1h", required: true });
  const hint = "A ban stops only the requests that are counted on this key. To stop a client, block it on its page.";
  const body = [subject(name), notice("warn", REACH), field("For", length, hint)];
  openDialog({ title: "Ban this key?", body, submitLabel: "Ban", isDangerous: true }, async () => {
    await changeKey("ban", { ...key, for: length.value });
    reportDone(`The key is banned for ${length.value}. Requests that are not counted on it still pass.`);
  });
}
