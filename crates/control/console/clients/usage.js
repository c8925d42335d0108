// How much of each limit a client has used. This is the only part of its page that needs the nodes.

/** @import { ClientDetails, LimitUsage, ResetResult, Usage } from "../api/replies.js" */

import { Poller } from "../api/poller.js";
import { getClient, getUsage, resetClient } from "../api/service.js";
import { session } from "../session.js";
import { openAfter } from "../ui/dialog.js";
import { el } from "../ui/dom.js";
import { field, optionalValue, select } from "../ui/fields.js";
import { count, dateTime, duration, plural, sentence } from "../ui/format.js";
import { card, live } from "../ui/panel.js";
import { reportDone, toast } from "../ui/toast.js";
import { badge, bar, button, emptyState, identifier, muted, notice, row } from "../ui/widgets.js";
import { editClient } from "./edit.js";

const NEARLY_EXHAUSTED = 0.8;
const SHARED_BY = { account: "Shared by the account", everyone: "Shared by everyone" };

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function usageCard(id, signal) {
  if (!session.me.has_store) {
    return card("Limits", emptyState("Start the rules service with --store to see usage."));
  }
  const usage = new Poller((signal) => getUsage(id, signal), signal);
  const reset = session.hasRole("support") && button("Reset usage", () => openResetDialog(id));
  return card("Limits", live(usage, limitList), reset);
}

/** @param {Usage} usage */
function limitList({ limits, not_shown = [] }) {
  const skipped = not_shown.map(({ rule, cause }) =>
    el("li", {}, row(el("b", {}, identifier(rule))), el("small", {}, sentence(cause))),
  );
  if (limits.length + skipped.length === 0) {
    return emptyState("No rule limits it.");
  }
  return el("ul", { class: "limits" }, limits.map(limitItem), skipped);
}

/** @param {LimitUsage} usage */
function limitItem({ rule, policy, limit, remaining, reset, overridden, shadow, shared_by, banned_until }) {
  const used = limit - remaining;
  const name = row(
    el("b", {}, identifier(rule)),
    muted(policy),
    overridden && badge("accent", "Override"),
    shadow && badge("shadow", "Shadow"),
    shared_by && badge("neutral", SHARED_BY[shared_by]),
    banned_until && badge("bad", `Banned until ${dateTime(banned_until)}`),
  );
  const figure = el("span", { class: "figure" }, el("b", {}, count(used)), ` of ${count(limit)}`);
  const left = used > 0 ? `${count(remaining)} left, all back in ${duration(reset)}` : "Unused";
  return el("li", {}, name, figure, bar(used / limit, usageColor(used / limit)), el("small", {}, left));
}

/** @param {number} share */
function usageColor(share) {
  if (share >= 1) {
    return "denied";
  }
  return share >= NEARLY_EXHAUSTED ? "warn" : "allowed";
}

/** @param {string} id */
function openResetDialog(id) {
  openAfter(getClient(id), (client) => {
    const rule = select([{ value: "", label: "All rules" }, ...session.me.rules]);
    const body = [
      sharingNotice(client),
      field("Rule", rule, "Its counters start again from 0, and a ban that the rule gave it ends. A block stays."),
    ];
    editClient(client, { title: "Reset usage", body, submitLabel: "Reset", isDangerous: true }, async (latest) => {
      reportReset(await resetClient(latest, optionalValue(rule)));
    });
  });
}

/** @param {ClientDetails} client */
function sharingNotice({ account }) {
  const others = " share their counters, so this resets them all.";
  return account && notice("warn", "The clients of the account ", identifier(account), others);
}

/** @param {ResetResult} result */
function reportReset({ reset, unbanned, not_reset = [] }) {
  const warnings = not_reset.map(({ rule, cause }) => `the rule ${rule} was not reset: ${cause}`);
  if (reset + unbanned === 0) {
    const causes = warnings.map((warning) => el("p", {}, sentence(warning)));
    toast("neutral", "Nothing was reset, because no usage was found.", causes);
  } else {
    reportDone(unbanned > 0 ? `Usage is reset, and ${plural(unbanned, "ban")} lifted.` : "Usage is reset.", warnings);
  }
}
