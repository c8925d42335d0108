// The console over a cluster of three, of which one node is killed: the only one that --store names.

import assert from "node:assert/strict";
import { api, ask, settings, statuses, until, untilLimit, untilStatus } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

const tab = await Tab.signedIn();
const { victim, client } = settings;
const nodesThatAreUp = () =>
  tab
    .card("Nodes")
    .getByRole("row")
    .filter({ has: tab.page.getByText("Up", { exact: true }) })
    .count();

scenario("every node is found from one, and a client's usage is read from its owner", async () => {
  await tab.visit("system");
  await until("three nodes", async () => (await nodesThatAreUp()) === 3);
  await tab.visitClient(client);
  await tab.shows("3 of 3", tab.card("Limits"));
});

scenario("a block needs no node, and the console follows the failover unaided", async () => {
  process.kill(victim.pid, "SIGKILL");
  await tab.visitClient("scraper");
  await tab.press("Block");
  await tab.choose("For", "No end");
  await tab.confirm("Block");
  await untilStatus(403, { key: "scraper" });

  await tab.visitClient(client);
  await tab.shows("3 of 3", tab.card("Limits"));
  await untilStatus(429, { key: client });
  await tab.visit("system");
  await until("two nodes", async () => (await nodesThatAreUp()) === 2);
  await tab.shows("Live", tab.connection);
});

scenario("a reset and a change of plan reach the new owner", async () => {
  await tab.visitClient(client);
  await tab.press("Reset usage");
  await tab.confirm("Reset");
  await tab.shows("0 of 3", tab.card("Limits"));
  await untilStatus(200, { key: client });
  assert.deepEqual(await statuses(3, { key: client }), [200, 200, 429]);
  await tab.shows("3 of 3", tab.card("Limits"));

  await api("PUT", `clients/${client}`, { tier: "pro" });
  await untilLimit(10, { key: client });
  assert.equal((await ask({ key: client })).status, 200);
  await tab.shows("5 of 10", tab.card("Limits"));
});
