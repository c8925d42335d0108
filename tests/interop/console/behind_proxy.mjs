// The console and a gateway, both through nginx with TLS and a path.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { api, ask, settings, statuses, untilLimit, untilStatus } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

// Chromium cannot be given a CA file. The gateway does check the certificate.
const tab = await Tab.signedIn(settings.token, { ignoreHTTPSErrors: true });

scenario("the gateway's reports and its version come through", async () => {
  await statuses(8, { key: "flooder" });
  await tab.visit("traffic");
  await tab.shows("flooder5of 8", tab.card("Most denied"));

  await tab.visit("rules");
  await tab.shows("Version 1In force", tab.card("Editor"));
  await tab.editor.fill((await api("GET", "rules")).replace("3/d", "4/d"));
  await tab.press("Review and save");
  await tab.confirm("Save");
  await untilLimit(4, { key: "anyone" });
  await tab.shows("Version 2 is on 1 of 1 gateway", tab.card("Gateways"));
});

scenario("an id that nginx would rewrite is blocked as it is, and its page has a URL", async () => {
  const id = "a//b/../ключ 1/usage";
  await tab.visitClient(id);
  await tab.press("Block");
  await tab.choose("For", "No end");
  await tab.confirm("Block");
  await untilStatus(403, { key: id, path: "/unlimited" });
  assert.equal((await ask({ key: "a/ключ 1/usage" })).status, 200);

  assert.ok(tab.page.url().startsWith(`${settings.url}#clients/`));
  await tab.page.reload();
  await tab.shows("Blocked with no end");
});

scenario("an import above nginx's usual limit goes in, and an export comes out", async () => {
  const rows = Array.from({ length: 1000 }, (_, index) => `customer-${index},pro,${"x".repeat(1100)}\n`);
  const buffer = Buffer.from(`client,tier,notes\n${rows.join("")}`);
  await tab.visit("clients");
  await tab.press("Import CSV");
  await tab.field("CSV file").setInputFiles({ name: "a.csv", mimeType: "text/csv", buffer });
  await tab.confirm("Import");
  await untilLimit(10, { key: "customer-999" });

  const [download] = await Promise.all([tab.page.waitForEvent("download"), tab.press("Export CSV")]);
  assert.match(await readFile(await download.path(), "utf8"), /^customer-999,pro/m);
});

scenario("nginx's own error page is not taken for the service's answer", async () => {
  process.kill(settings.service.pid, "SIGKILL");
  await tab.shows("No answer", tab.connection);
  assert.equal(await tab.page.getByText("<html>").count(), 0);
  assert.equal((await ask({ key: "flooder" })).headers.get("x-ratelimit-limit"), "4");
});
