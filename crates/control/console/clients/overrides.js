// The limits that one client has in place of its tier's.

/** @import { ClientDetails, Override } from "../api/replies.js" */
/** @import { Binding } from "./edit.js" */

import { deleteOverride, getGateways, putOverride } from "../api/service.js";
import { session } from "../session.js";
import { openAfter } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { field, select, textArea } from "../ui/fields.js";
import { dateTime } from "../ui/format.js";
import { card } from "../ui/panel.js";
import { reportDone } from "../ui/toast.js";
import { badge, button, emptyState, identifier, row } from "../ui/widgets.js";
import { describeEnd, describeLimits } from "./describe.js";
import { editClient } from "./edit.js";
import { oldGatewaysNotice } from "./enforcement.js";

/** Typed in place of limits, so that an empty field cannot lift them by accident. */
const UNLIMITED = "unlimited";

/** @param {ClientDetails} client */
export function overridesCard(client) {
  const items = Object.entries(client.overrides ?? {}).map(([rule, override]) => overrideItem(client, rule, override));
  const body = items.length > 0 ? el("ul", { class: "items" }, items) : emptyState("It has its tier's limits.");
  const freeRules = session.me.rules.filter((rule) => !Object.hasOwn(client.overrides ?? {}, rule));
  const mayAdd = session.hasRole("support") && freeRules.length > 0;
  return card("Overrides", body, mayAdd && button("Add override", () => openOverrideDialog(client, freeRules)));
}

/**
 * @param {ClientDetails} client
 * @param {string} rule
 * @param {Override} override
 */
function overrideItem(client, rule, override) {
  const isInFile = override.source === "file";
  const summary = el(
    "div",
    {},
    row(el("b", {}, identifier(rule)), isInFile && badge("neutral", "In the rules file")),
    el("p", {}, describeLimits(override)),
    el("small", {}, override.until ? `Until ${dateTime(override.until)}` : "No end"),
  );
  const controls = row(
    !isInFile &&
      button("Remove", () => openRemoveDialog(client, rule), { class: "quiet", "aria-label": `Remove ${rule}` }),
    button("Edit", () => openOverrideDialog(client, [rule]), { class: "quiet", "aria-label": `Edit ${rule}` }),
  );
  return el("li", { "data-key": rule }, summary, session.hasRole("support") && controls);
}

/**
 * @param {ClientDetails} client
 * @param {string[]} rules Those to choose from.
 */
function openOverrideDialog(client, rules) {
  const rule = select(rules);
  const limits = textArea({ required: true, placeholder: "5000/min" });
  const until = el("input", { type: "datetime-local", step: 1 });
  /** @type {Binding[]} */
  const bindings = [
    { input: limits, valueIn: (latest) => limitsText(latest.overrides?.[rule.value]?.limits) },
    { input: until, valueIn: (latest) => localTime(latest.overrides?.[rule.value]?.until) },
  ];
  openAfter(getGateways(), (gateways) => {
    const body = [
      oldGatewaysNotice(gateways),
      field("Rule", rule),
      field("Limits", limits, `One on each line, or "${UNLIMITED}". They replace all of the rule's limits.`),
      field("Until", until, "Optional, in your time zone."),
    ];
    editClient(client, { title: "Override a rule", body, bindings, submitLabel: "Save" }, async (latest) => {
      const end = until.value ? new Date(until.value).toISOString() : undefined;
      const saved = await putOverride(latest, rule.value, { limits: parseLimits(limits.value), until: end });
      reportDone(`It has ${describeLimits(saved)} on ${rule.value}, ${describeEnd(saved.until)}.`, saved.warnings);
    });
  });
}

/** @param {string[] | undefined} limits */
function limitsText(limits) {
  return limits?.length === 0 ? UNLIMITED : limits?.join("\n");
}

/** @param {string} text */
function parseLimits(text) {
  const trimmed = text.trim();
  return trimmed.toLowerCase() === UNLIMITED ? [] : trimmed.split(/\s*\n\s*/);
}

/**
 * A time as a `datetime-local` field gives it, which has seconds only if they are not 0.
 * @param {string | undefined} time
 */
function localTime(time) {
  if (time === undefined) {
    return undefined;
  }
  const date = new Date(time);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().replace(/(:00)?\.\d+Z$/, "");
}

/**
 * @param {ClientDetails} client
 * @param {string} rule
 */
function openRemoveDialog(client, rule) {
  const body = el("p", {}, "Its limits on ", identifier(rule), " will be those of the rules file.");
  const options = { title: "Remove the override", body, submitLabel: "Remove", isDangerous: true };
  editClient(client, options, async (latest) => {
    await deleteOverride(latest, rule);
    reportDone(`The override on ${rule} is removed.`);
  });
}
