// Listing and editing clients.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { api, ask, statuses, untilCurrent, untilLimit, untilStatus } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

const tab = await Tab.signedIn(undefined, { timezoneId: "Asia/Tokyo" });

scenario("a billing export is imported, paged, searched and exported", async () => {
  const rows = Array.from({ length: 60 }, (_, index) => `customer-${index},${index === 7 ? "pro" : "free"}\n`).join("");
  const upload = (text) =>
    tab.field("CSV file").setInputFiles({ name: "a.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
  await tab.visit("clients");
  await tab.press("Import CSV");
  await tab.fill("Column of ids", "Key");
  await tab.fill("Column of tiers", "Product");
  await upload(`Key,Product\n${rows}odd,gold\n`);
  await tab.press("Import", tab.dialog);
  await tab.shows("Line 62", tab.dialog.getByRole("alert"));
  await upload(`Key,Product\n${rows}`);
  await tab.confirm("Import");
  await tab.shows("Imported 60 clients", tab.toast);
  await untilLimit(10, { key: "customer-7" });

  const links = tab.card("Clients").getByRole("link");
  await links.nth(49).waitFor();
  const firstPage = await links.allTextContents();
  await tab.press("Next");
  await links.nth(10).waitFor({ state: "detached" });
  assert.equal(new Set([...firstPage, ...(await links.allTextContents())]).size, 60);
  await tab.page.getByRole("searchbox").fill("customer-7");
  await links.nth(1).waitFor({ state: "detached" });
  assert.deepEqual(await links.allTextContents(), ["customer-7"]);

  const [download] = await Promise.all([tab.page.waitForEvent("download"), tab.press("Export CSV")]);
  const lines = (await readFile(await download.path(), "utf8")).trim().split("\n");
  assert.equal(lines.length, 2);
  assert.match(lines[1], /^customer-7,pro/);
});

scenario("an override is refused with its cause, corrected, and removed", async () => {
  await tab.visitClient("raised");
  await tab.press("Add override");
  await tab.fill("Limits", "lots");
  await tab.fill("Until", "2099-03-01T09:00");
  await tab.press("Save", tab.dialog);
  await tab.shows("lots", tab.dialog.getByRole("alert"));
  await tab.fill("Limits", "5000/d log");
  await tab.confirm("Save");
  await untilLimit(5000, { key: "raised" });
  assert.equal((await api("GET", "clients/raised/details")).overrides.api.until, "2099-03-01T00:00:00Z");
  await tab.shows(/Override\s*\d+ of 5,000/, tab.card("Limits"));
  await tab.press("Remove api");
  await tab.confirm("Remove");
  await untilLimit(3, { key: "raised" });
});

scenario("two tabs edit one client, and both edits are kept", async () => {
  await api("PUT", "clients/teammate", { tier: "pro", account: "team" });
  await untilCurrent();
  await statuses(10, { key: "teammate" });
  const other = await Tab.signedIn("sam-token");
  for (const each of [tab, other]) {
    await each.visitClient("contested");
    await each.press("Change plan");
  }
  await tab.choose("Tier", "pro");
  await other.fill("Account", "team");
  await tab.confirm("Save");
  await other.press("Save", other.dialog);
  await other.shows("changed meanwhile. It now has the tier pro", other.dialog);
  await other.confirm("Save");
  await untilCurrent();
  const answer = await ask({ key: "contested" });
  assert.deepEqual([answer.status, answer.headers.get("x-ratelimit-limit")], [429, "10"]);
  await tab.shows("team", tab.card("Plan"));
  await tab.shows("account teamsam", tab.card("Audit trail"));
  await other.page.close();
});

scenario("a form cannot be typed in while it is being saved, and a double click saves it once", async () => {
  await tab.visitClient("slow");
  await tab.press("Change plan");
  await tab.choose("Tier", "pro");
  const release = await tab.hold("PUT", "**/clients/slow");
  await tab.button("Save").dblclick();
  assert.ok(await tab.field("Account").isDisabled());
  release();
  await tab.shows("The plan is saved", tab.toast);
  await untilLimit(10, { key: "slow" });
  assert.equal((await api("GET", "audit?client=slow")).entries.length, 1);
});

scenario("after two quick lookups, the second client is shown and changed", async () => {
  await api("PUT", "clients/first", { tier: "free", account: "of-first" });
  const release = await tab.hold("GET", "**/clients/first/**");
  await tab.visitClient("first");
  await tab.visitClient("second");
  await tab.shows("not listed", tab.card("Plan"));
  release();
  await tab.press("Change plan");
  await tab.choose("Tier", "pro");
  await tab.confirm("Save");
  await untilLimit(10, { key: "second" });
  await untilLimit(3, { key: "first" });
  assert.ok(!(await tab.page.content()).includes("of-first"));
});

scenario("ids and reasons are readable text in every view, at 390 px", async () => {
  const markup = "<img src=x onerror=alert(1)>";
  const ids = ["ключ-1", markup, "a/b?c#d%41 e", `tenant-${"0123456789".repeat(10)}-end`];
  await tab.page.setViewportSize({ width: 390, height: 800 });

  async function assertReadable(id, within) {
    const text = within.getByText(id, { exact: true }).first();
    const { x, width } = await text.boundingBox();
    assert.ok(x >= 0 && x + width <= 390, `${id} is off the screen`);
    assert.equal(await tab.page.evaluate(() => document.documentElement.scrollWidth), 390);
    assert.equal(await tab.page.locator("img").count(), 0);
  }

  for (const key of ids) {
    await statuses(60, { key });
  }
  for (const id of ids) {
    await tab.visit("traffic");
    await assertReadable(id, tab.card("Most denied"));
    await tab.card("Most denied").getByRole("link", { name: id }).click();
    await tab.press("Block");
    await tab.choose("For", "No end");
    await tab.fill("Reason", markup);
    await tab.confirm("Block");
    await untilStatus(403, { key: id });
    await tab.shows(markup, tab.card("Audit trail"));
    await assertReadable(id, tab.page.getByRole("heading"));
  }
  for (const address of ["clients?has=block", "system/audit"]) {
    await tab.visit(address);
    for (const id of ids) {
      await assertReadable(id, tab.page.getByRole("table"));
    }
  }
});
