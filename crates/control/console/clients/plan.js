// A client's tier, account and billing start.

/** @import { ClientDetails } from "../api/replies.js" */
/** @import { Binding } from "./edit.js" */

import { deletePlan, putPlan } from "../api/service.js";
import { session } from "../session.js";
import { el } from "../ui/dom.js";
import { field, optionalValue, select, textInput } from "../ui/fields.js";
import { card } from "../ui/panel.js";
import { reportDone } from "../ui/toast.js";
import { accountLink, badge, button, facts, muted } from "../ui/widgets.js";
import { editClient } from "./edit.js";

const TIER_SOURCES = {
  service: "The rules service",
  file: "The rules file",
  network: "A network in the rules file",
  default: "Default: it is not listed",
};

/** @param {ClientDetails} client */
export function planCard(client) {
  const details = facts({
    Tier: client.tier && badge("accent", client.tier),
    "Set by": client.tier_source && TIER_SOURCES[client.tier_source],
    Account: client.account ? accountLink(client.account) : muted("None"),
    "Billing start": client.billing_start,
  });
  const controls = session.hasRole("support") && [
    client.entry && button("Remove", () => openRemoveDialog(client), { class: "quiet", "aria-label": "Remove plan" }),
    button("Change plan", () => openPlanDialog(client)),
  ];
  return card("Plan", details, controls);
}

/** @param {ClientDetails} client */
function openPlanDialog(client) {
  const tier = select(session.me.tiers);
  const account = textInput();
  const billingStart = textInput({ placeholder: "2026-01-14" });
  /** @type {Binding[]} */
  const bindings = [
    { input: tier, valueIn: (latest) => latest.tier },
    { input: account, valueIn: (latest) => latest.account },
    { input: billingStart, valueIn: (latest) => latest.entry?.billing_start },
  ];
  const body = [
    field("Tier", tier),
    field("Account", account, "Optional. The clients of an account share their counters and their billing start."),
    field("Billing start", billingStart, "Optional. A date in UTC, or such as 2026-01-14T09:00[Europe/Paris]."),
  ];
  editClient(client, { title: "Change plan", body, bindings, submitLabel: "Save" }, async (latest) => {
    const plan = { tier: tier.value, account: optionalValue(account), billing_start: optionalValue(billingStart) };
    const saved = await putPlan(latest, plan);
    reportDone(`The plan is saved, with the tier ${saved.tier}.`, saved.warnings);
  });
}

/** @param {ClientDetails} client */
function openRemoveDialog(client) {
  const body = el("p", {}, "It will have the tier that the rules file gives it. Its overrides and block stay.");
  editClient(client, { title: "Remove the plan", body, submitLabel: "Remove", isDangerous: true }, async (latest) => {
    await deletePlan(latest);
    reportDone("The plan is removed.");
  });
}
