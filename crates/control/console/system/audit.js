// The audit log: who changed what, and when.

/** @import { Address, Query } from "../address.js" */
/** @import { AuditEntry, AuditPage } from "../api/replies.js" */
/** @import { Content } from "../ui/dom.js" */

import { rememberQuery } from "../address.js";
import { Poller } from "../api/poller.js";
import { getAudit } from "../api/service.js";
import { el } from "../ui/dom.js";
import { searchInput, select } from "../ui/fields.js";
import { dateTime } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { card, live } from "../ui/panel.js";
import { table } from "../ui/table.js";
import { clientLink, emptyState, identifier, muted } from "../ui/widgets.js";

const ACTIONS = [
  { value: "rules", label: "Saved rules" },
  { value: "restore", label: "Restored rules" },
  { value: "import", label: "Imported clients" },
  { value: "plan", label: "Set plan" },
  { value: "remove", label: "Removed plan" },
  { value: "override", label: "Changed override" },
  { value: "block", label: "Blocked" },
  { value: "unblock", label: "Unblocked" },
  { value: "reset", label: "Reset usage" },
  { value: "ban", label: "Banned key" },
  { value: "unban", label: "Unbanned key" },
];

/**
 * @param {Address} address
 * @param {AbortSignal} signal
 */
export function auditLog({ query }, signal) {
  const client = searchInput("Client's id", query.get("client") ?? "", applyFilters);
  const user = searchInput("User's name", query.get("user") ?? "", applyFilters);
  const actions = [{ value: "", label: "All actions" }, ...ACTIONS];
  const action = select(actions, query.get("action"), { "aria-label": "Action" });
  const filters = () => ({ client: client.value.trim(), user: user.value.trim(), action: action.value });
  const { element, pager } = pagedEntries(() => ({ ...filters(), limit: 50 }), entryTable, signal);

  function applyFilters() {
    rememberQuery(filters());
    pager.rewind();
  }
  action.onchange = applyFilters;
  const toolbar = el("div", { class: "toolbar" }, client, user, action);
  return el("section", { class: "card", "aria-label": "Audit log" }, toolbar, element);
}

/**
 * @param {string} client
 * @param {AbortSignal} signal
 */
export function clientAuditCard(client, signal) {
  return card("Audit trail", pagedEntries(() => ({ client, limit: 10 }), entryList, signal).element);
}

/**
 * @param {() => Query} query
 * @param {(entries: AuditEntry[]) => Content} draw
 * @param {AbortSignal} signal
 */
function pagedEntries(query, draw, signal) {
  /** @type {Pager<number>} */
  const pager = new Pager(() => audit.restart());
  /** @type {Poller<AuditPage>} */
  const audit = new Poller((signal) => getAudit({ ...query(), before: pager.cursor }, signal), signal);
  const element = live(audit, ({ entries, next }) => [
    el("div", {}, entries.length > 0 ? draw(entries) : emptyState("No change is recorded.")),
    pager.controls(next),
  ]);
  return { element, pager };
}

/** @param {AuditEntry[]} entries */
function entryTable(entries) {
  return table(entries, ({ id }) => id, [
    { heading: "Action", style: "nowrap", cell: actionName },
    { heading: "Client", cell: ({ client }) => client && clientLink(client) },
    { heading: "Change", cell: change },
    { heading: "User", style: "nowrap", cell: ({ user }) => el("bdi", {}, user) },
    { heading: "Time", style: "number", cell: ({ time }) => el("span", { title: time }, dateTime(time)) },
  ]);
}

/** @param {AuditEntry[]} entries */
function entryList(entries) {
  const items = entries.map((entry) =>
    el(
      "li",
      { "data-key": entry.id },
      el("div", {}, actionName(entry), change(entry)),
      el("small", { class: "byline", title: entry.time }, el("bdi", {}, entry.user), el("br"), dateTime(entry.time)),
    ),
  );
  return el("ul", { class: "items" }, items);
}

/** @param {AuditEntry} entry */
function actionName({ action }) {
  return el("b", {}, ACTIONS.find(({ value }) => value === action)?.label ?? action);
}

/**
 * One line for each field that differs.
 * @param {AuditEntry} entry
 */
function change({ rule, from, to }) {
  const before = describeFields(from);
  const after = describeFields(to);
  const lines = [];
  for (const name of new Set([...after.keys(), ...before.keys()])) {
    const old = before.get(name);
    if (old !== after.get(name)) {
      const values = [old && [el("bdi", {}, old), " → "], el("bdi", {}, after.get(name) ?? "none")];
      lines.push(el("p", {}, muted(`${name.replaceAll("_", " ")} `), values));
    }
  }
  return [rule && el("p", {}, muted("rule "), identifier(rule)), lines];
}

/** @param {object | undefined} fields */
function describeFields(fields) {
  /** @type {Map<string, string>} */
  const texts = new Map();
  for (const [name, value] of Object.entries(fields ?? {})) {
    // A block repeats the entry's own time and user.
    if (name !== "at" && name !== "by" && value !== null) {
      texts.set(name, name === "until" ? dateTime(value) : [value].flat().join(", ") || "none");
    }
  }
  return texts;
}
