// Looking a client or a key up, and changing it.

import { bar, byId, call, count, duration, fillTable, make, reporting } from "./page.js";

const SOURCES = { service: "Set in the rules service.", file: "Listed in the rules file." };
let shown;

function rows({ key, counters, ban_ms, strikes, strikes_reset_ms }) {
  const text = (value) => make("span", { className: "text" }, value);
  const usage = ({ used, limit }) =>
    limit === null
      ? count(used)
      : [bar(used / limit, used < limit ? "allowed" : "denied"), `${count(used)} of ${count(limit)}`];
  const all = counters.map((counter) => [
    text(key),
    text(counter.name),
    `${counter.algo}, ${duration(counter.window_ms)}`,
    usage(counter),
    duration(counter.reset_ms),
  ]);
  if (strikes) all.push([text(key), "", "strikes", count(strikes), duration(strikes_reset_ms)]);
  if (ban_ms) all.push([text(key), "", make("b", { className: "bad" }, "banned"), "", duration(ban_ms)]);
  return all;
}

async function load(subject, name) {
  const found = await (await call("POST", "store/lookup", subject)).json();
  shown = { subject, name };
  byId("found").hidden = false;
  byId("found-name").textContent = name;
  byId("plan").hidden = !found.tiers;
  byId("plan-tier").replaceChildren(
    ...(found.tiers ?? []).map((tier) => new Option(tier, tier, false, tier === found.tier)),
  );
  byId("plan-account").value = found.account ?? "";
  byId("unlist").hidden = found.listed_in !== "service";
  byId("plan-source").textContent =
    SOURCES[found.listed_in] ?? (found.counted_by_address ? "Not listed, so it counts by its address." : "Not listed.");
  fillTable(
    "counters",
    ["Key", "Rule", "Counter", "Used", "Clear in"],
    found.keys.flatMap(rows),
    "Nothing is counted just now.",
  );
}

export function lookUp(subject, name) {
  location.hash = "clients";
  byId("found").hidden = true;
  return reporting("client-note", () => load(subject, name))();
}

const changing = (done, change) =>
  reporting("client-note", async () => {
    await change(shown.subject);
    await load(shown.subject, shown.name);
    return done;
  });

const entry = ({ client }) => `clients/${encodeURIComponent(client)}`;

byId("lookup").onsubmit = (event) => {
  event.preventDefault();
  const name = byId("lookup-text").value.trim();
  lookUp({ [byId("lookup-kind").value]: name }, name);
};
byId("plan").onsubmit = changing("The plan is changed.", (subject) =>
  call("PUT", entry(subject), { tier: byId("plan-tier").value, account: byId("plan-account").value }),
);
byId("unlist").onclick = changing("The entry is removed.", (subject) => call("DELETE", entry(subject)));
byId("reset").onclick = changing("The counters are reset.", (subject) => call("POST", "store/reset", subject));
byId("actions").onsubmit = changing("Banned.", (subject) =>
  call("POST", "store/ban", { ...subject, for: byId("ban-for").value }),
);
byId("unban").onclick = changing("The ban is lifted.", (subject) => call("POST", "store/unban", subject));
