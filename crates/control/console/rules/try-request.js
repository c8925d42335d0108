// Shows how the rules in the editor would treat a request. Nothing is counted.

/** @import { CountedRule, Explanation } from "../api/replies.js" */

import { explain } from "../api/service.js";
import { el } from "../ui/dom.js";
import { field, optionalValue, select, textArea, textInput } from "../ui/fields.js";
import { sentence } from "../ui/format.js";
import { card } from "../ui/panel.js";
import { badge, facts, identifier, muted, notice, row } from "../ui/widgets.js";
import { draft } from "./draft.js";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

export function tryRequestCard() {
  const method = select(METHODS);
  const url = textInput({ value: "/", required: true });
  const address = textInput({ value: "203.0.113.7", required: true });
  const headers = textArea({ rows: 2, placeholder: "X-Api-Key: key-123" });
  const body = textArea({ rows: 2 });
  const result = el("div", { role: "status" });
  const form = el(
    "form",
    { class: "try padded" },
    el("div", { class: "request-line" }, field("Method", method), field("URL", url), field("From address", address)),
    el("div", { class: "field-pair" }, field("Headers", headers), field("Body", body)),
    row(el("button", { type: "submit" }, "Try"), muted("It uses the text in the editor, and counts nothing.")),
  );

  async function ask() {
    const explanation = await explain({
      rules: draft.isEdited ? draft.text : undefined,
      method: method.value,
      url: url.value.trim(),
      address: address.value.trim(),
      headers: parseHeaders(headers.value),
      body: optionalValue(body),
    });
    return explanationView(explanation);
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    // A late reply fills an element that is no longer shown.
    const slot = el("div", { class: "explanation padded" }, muted("Asking…"));
    result.replaceChildren(slot);
    ask().then(
      (view) => slot.replaceChildren(view),
      (error) => slot.replaceChildren(notice("bad", error.message)),
    );
  };
  return card("Try a request", [form, result]);
}

/** @param {string} text */
function parseHeaders(text) {
  const headers = new Map();
  for (const line of text.split("\n").filter((line) => line.trim())) {
    const [, name, value] = line.match(/^\s*([^:\s]+)\s*:(.*)$/) ?? [];
    if (name === undefined || headers.has(name)) {
      throw new Error('Write each header once, on a line of its own, as "Name: value".');
    }
    headers.set(name, value.trim());
  }
  return Object.fromEntries(headers);
}

/** @param {Explanation} explanation */
function explanationView(explanation) {
  const { client, tier, address, token_error, keys, unlimited, warnings = [] } = explanation;
  const counted = keys.flatMap(({ key, rules }) => rules.map((rule) => countedRuleItem(rule, key)));
  const free = unlimited.map((rule) =>
    el("li", {}, row(identifier(rule.name), muted(`Unlimited for this ${rule.override ? "client" : "tier"}`))),
  );
  return el(
    "div",
    { class: "stack" },
    verdict(explanation),
    warnings.map((warning) => notice("warn", sentence(warning))),
    token_error && notice("warn", `The token is ignored: ${token_error}.`),
    facts({ "Counted as": client && identifier(client), Tier: badge("accent", tier), Address: address }),
    counted.length + free.length > 0 && el("ul", { class: "items" }, counted, free),
  );
}

/** @param {Explanation} explanation */
function verdict({ refusal, exempt, keys }) {
  if (refusal) {
    return notice("bad", sentence(`it is refused with ${refusal.status}: ${refusal.reason}`));
  }
  if (exempt) {
    return notice("good", "It is exempt.");
  }
  return keys.length === 0 && notice("neutral", "No rule limits it.");
}

/**
 * @param {CountedRule} rule
 * @param {string} key
 */
function countedRuleItem({ name, shadow, override, limits, cost }, key) {
  const heading = row(
    el("b", {}, identifier(name)),
    limits.join(", "),
    shadow && badge("shadow", "Shadow"),
    override && badge("accent", "Override"),
  );
  return el("li", {}, el("div", {}, heading, el("small", {}, `Costs ${cost}, on the key `, identifier(key))));
}
