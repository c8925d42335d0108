// Signing in and out, roles, and the keyboard.

import assert from "node:assert/strict";
import { api, settings, statuses, untilLimit, untilStatus } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

const tab = await Tab.open();
const buttons = () => tab.page.getByRole("main").getByRole("button").allTextContents();

scenario("a wrong token is called wrong, whatever its characters", async () => {
  for (const token of ["wrong", `“${settings.token}”`, "пароль", "a\u0001b"]) {
    await tab.signIn(token);
    await tab.shows("The token is wrong.", tab.page.getByRole("alert"));
  }
  await tab.signIn("edge-token");
  await tab.shows("This token is for gateways");
});

scenario("a sign-out that is cancelled leaves the user signed in, with the edit", async () => {
  await tab.signIn(settings.token);
  await tab.page.getByRole("link", { name: "Rules", exact: true }).click();
  await tab.editor.fill((await api("GET", "rules")).replace("3/d", "4/d"));
  await tab.press("Sign out");
  await tab.confirm("Cancel");
  await tab.press("Review and save");
  await tab.confirm("Save");
  await untilLimit(4, { key: "anyone" });
  await tab.shows("Version 2In force", tab.card("Editor"));
  await tab.page.reload();
  await tab.shows("Version 2In force", tab.card("Editor"));

  await tab.press("Sign out");
  await tab.page.reload();
  await tab.field("Token").waitFor();
});

scenario("a reader is offered no change", async () => {
  await api("PUT", "clients/watched", { tier: "pro" });
  await api("PUT", "clients/watched/overrides/api", { limits: ["1/d"] });
  await api("PUT", "clients/watched/block", {});
  await statuses(6, { key: "noisy" });
  await tab.signIn("rita-token");
  await tab.shows("Version 1", tab.card("History"));
  assert.deepEqual(await buttons(), ["Try", "Compare", "Compare"]);
  assert.equal(await tab.editor.isEditable(), false);
  await tab.visitClient("watched");
  await tab.shows("of 1", tab.card("Limits"));
  assert.deepEqual(await buttons(), []);
  await tab.visit("traffic");
  await tab.shows("noisy", tab.card("Most denied"));
  assert.deepEqual(await buttons(), []);
  await tab.visit("system/keys?key=rl:all");
  await tab.shows("It holds nothing", tab.card("Stored key"));
  assert.deepEqual(await buttons(), ["Look up"]);
  await tab.press("Sign out");
});

scenario("support may change a client, but not the rules or the whole list", async () => {
  await tab.signIn("sam-token");
  await tab.shows("Live", tab.connection);
  await tab.visit("rules");
  await tab.shows("Version 1", tab.card("History"));
  assert.deepEqual(await buttons(), ["Try", "Compare", "Compare"]);
  await tab.visit("clients");
  await tab.shows("watched", tab.card("Clients"));
  assert.deepEqual(await buttons(), ["Export CSV", "Open"]);
});

scenario("a client is blocked with the keyboard alone, and a refresh does not take the focus", async () => {
  const { keyboard } = tab.page;
  const focused = () => tab.page.evaluate(() => document.activeElement.ariaLabel);
  await tab.visit("traffic");
  await tab.shows("noisy", tab.card("Most denied"));
  for (let presses = 0; (await focused()) !== "Block noisy"; presses++) {
    assert.ok(presses < 20, "Tab does not reach the button");
    await keyboard.press("Tab");
  }
  await statuses(30, { key: "noisier" });
  await tab.shows("noisier", tab.card("Most denied"));
  await keyboard.press("Enter");
  await tab.shows("noisy", tab.dialog);
  await keyboard.press("Tab");
  await keyboard.type("scraping\n");
  await untilStatus(429, { key: "noisy", path: "/unlimited" });
  await tab.dialog.waitFor({ state: "detached" });
  assert.equal(await focused(), "Block noisy");
});
