// Finding the worst client, and stopping it.

import assert from "node:assert/strict";
import { api, ask, settings, statuses, until, untilCurrent, untilStatus, whileFrozen } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

/** No rule matches it, so only a block can refuse it. */
const FREE_PATH = "/unlimited";
const tab = await Tab.signedIn("sam-token");

async function block(id, duration = "1 hour") {
  await tab.visitClient(id);
  await tab.page.getByRole("button", { name: /^(Block|Change block)$/ }).click();
  await tab.choose("For", duration);
  await tab.confirm("Block");
  await tab.shows("is blocked", tab.toast);
}

scenario("clients are ranked by their true denials, and one can be blocked from its row", async () => {
  for (const [key, denials] of [
    ["four", 4],
    ["worst", 787],
    ["seven", 7],
  ]) {
    await statuses(3 + denials, { key });
  }
  await statuses(3, { key: "searcher", path: "/search" });
  await tab.visit("traffic");
  await tab.shows("searcher2", tab.card("Shadow denials"));
  const rows = tab.card("Most denied").getByRole("listitem");
  assert.deepEqual(await rows.allTextContents(), ["worst787of 790", "seven7of 10", "four4of 7"]);
  const widths = await rows.locator("rect").evaluateAll((bars) => bars.map((bar) => bar.getAttribute("width")));
  assert.deepEqual(widths, ["100.0%", "0.9%", "0.5%"]);

  await tab.page.getByRole("group", { name: "Requests over time" }).press("ArrowLeft");
  await tab.page.locator(".tooltip").waitFor();

  await tab.press("Block worst", rows);
  await tab.choose("For", "No end");
  await tab.confirm("Block");
  await untilStatus(403, { key: "worst", path: FREE_PATH });
  assert.equal((await ask({ key: "seven", path: FREE_PATH })).status, 200);

  await rows.getByRole("link", { name: "worst" }).click();
  await tab.shows("Blocked with no end");
  await tab.shows(/Denied\s*api/, tab.card("Recent denials"));
  await tab.shows("sam", tab.card("Audit trail"));
});

scenario("a block stops an unlimited tier, and a rule that counts by a second identity", async () => {
  await api("PUT", "clients/staff", { tier: "internal" });
  await block("staff");
  await untilStatus(429, { key: "staff", path: FREE_PATH });
  assert.equal((await ask({ key: "staff" })).status, 429);
  assert.equal((await ask({ key: "staff", path: "/reports", headers: { "x-project": "p" } })).status, 429);
});

scenario("a network is blocked after a warning, and unblocked from the page of one of its addresses", async () => {
  const inside = { key: "anyone", address: "198.51.100.9", path: FREE_PATH };
  await tab.visit("clients");
  await tab.page.getByRole("searchbox").fill("198.51.100.0/24");
  await tab.press("Open");
  await tab.press("Block");
  await tab.shows("every client that calls from this network", tab.dialog);
  await tab.confirm("Block");
  await untilStatus(429, inside);
  assert.equal((await ask({ ...inside, address: "198.51.101.9" })).status, 200);

  await tab.visitClient(inside.address);
  await tab.shows("as part of 198.51.100.0/24");
  await tab.press("Unblock");
  await tab.shows("every client that calls from this network", tab.dialog);
  await tab.confirm("Unblock");
  await untilStatus(200, inside);
});

scenario("a store key cannot be blocked, and the console says why", async () => {
  await tab.visitClient("rl:header.x-api-key=typed");
  await tab.press("Block");
  await tab.press("Block", tab.dialog);
  await tab.shows("This is a store key", tab.dialog.getByRole("alert"));
  assert.equal(await tab.toast.innerText(), "");
  assert.equal((await ask({ key: "typed" })).status, 200);
});

scenario("a block needs no node", async () => {
  await whileFrozen(settings.node, async () => {
    await block("nodeless");
    await untilStatus(429, { key: "nodeless", path: FREE_PATH });
  });
});

scenario("a block of 30 days is corrected to 1 hour, and lifted, on a key that is not listed", async () => {
  const request = { key: "unlisted", path: FREE_PATH };
  const secondsLeft = async () => Number((await ask(request)).headers.get("retry-after"));
  await block("unlisted", "30 days");
  await untilStatus(429, request);
  assert.ok((await secondsLeft()) > 29 * 86_400);
  await block("unlisted", "1 hour");
  await until("the shorter block", async () => (await secondsLeft()) <= 3600);
  assert.ok((await secondsLeft()) > 3000);
  await tab.press("Unblock");
  await tab.confirm("Unblock");
  await untilStatus(200, request);
});

scenario("a reset of a key that is not listed clears its usage and its ban, or says that it found none", async () => {
  assert.deepEqual(await statuses(4, { key: "spent" }), [200, 200, 200, 429]);
  await statuses(4, { key: "spent", path: "/login" });
  await tab.visitClient("spent");
  await tab.shows("3 of 3", tab.card("Limits"));
  await tab.shows("Banned until", tab.card("Limits"));
  await tab.press("Reset usage");
  await tab.confirm("Reset");
  await tab.shows("Usage is reset, and 1 ban lifted", tab.toast);
  await untilStatus(200, { key: "spent" });
  await untilStatus(200, { key: "spent", path: "/login" });

  await tab.visitClient("never-seen");
  await tab.press("Reset usage");
  await tab.confirm("Reset");
  await tab.shows("Nothing was reset", tab.toast);
});

scenario("a block outlives a change of account, and reaches the account's other clients only if asked", async () => {
  const colleague = { key: "colleague", path: FREE_PATH };
  await api("PUT", "clients/colleague", { tier: "pro", account: "acme" });
  await block("member");
  await tab.shows("Blocked until");
  await tab.press("Change plan");
  await tab.choose("Tier", "pro");
  await tab.fill("Account", "acme");
  await tab.confirm("Save");
  await untilCurrent();
  assert.equal((await ask({ key: "member", path: FREE_PATH })).status, 429);
  assert.equal((await ask(colleague)).status, 200);

  await tab.press("Reset usage");
  await tab.shows("resets them all", tab.dialog);
  await tab.confirm("Cancel");
  await tab.card("Plan").getByRole("link", { name: "acme" }).click();
  await tab.shows("2 clients", tab.card("Account"));
  await tab.press("Block");
  await tab.shows("every client of this account", tab.dialog);
  await tab.confirm("Block");
  await untilStatus(429, colleague);
});

scenario("a ban on a key that everyone shares is made only after a warning", async () => {
  const bystander = { key: "bystander", path: "/shared" };
  await ask(bystander);
  await tab.visit("system/keys");
  await tab.fill("Key", "rl:all");
  await tab.press("Look up");
  await tab.shows("capacity", tab.card("Stored key"));
  await tab.press("Ban");
  await tab.shows("many clients", tab.dialog);
  await tab.confirm("Cancel");
  assert.equal((await ask(bystander)).status, 200);
  await tab.press("Ban");
  await tab.confirm("Ban");
  assert.equal((await ask(bystander)).status, 429);
  await tab.press("Unban");
  await tab.confirm("Unban");
  await untilStatus(200, bystander);
});

scenario("a hashed key is blocked from its row, which never has the whole key", async () => {
  const key = "secret-0123456789abcdefghijklmnop";
  await api("PUT", "rules", `hashed = ["header:x-api-key"]\n${await api("GET", "rules")}`);
  await untilCurrent();
  await statuses(20, { key });
  await tab.visit("traffic");
  await tab
    .card("Most denied")
    .getByRole("button", { name: /^Block secret/ })
    .click();
  await tab.confirm("Block");
  await untilStatus(429, { key, path: FREE_PATH });
  assert.ok(!(await tab.page.content()).includes(key));
});
