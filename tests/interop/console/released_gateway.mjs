// What the console says while a gateway of the first release follows the service.

import assert from "node:assert/strict";
import { ask, settings, untilStatus } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

const WARNING = "1 gateway cannot apply blocks or overrides";

scenario("a block is not called complete, since the released gateway lets the client through", async () => {
  const tab = await Tab.signedIn();
  await tab.shows("These figures leave out 1 gateway");
  await tab.visit("system");
  await tab.shows("No blocks or overrides", tab.card("Gateways"));
  await tab.visitClient("abuser");
  await tab.press("Add override");
  await tab.shows(WARNING, tab.dialog);
  await tab.confirm("Cancel");
  await tab.press("Block");
  await tab.shows(WARNING, tab.dialog);
  await tab.choose("For", "No end");
  await tab.confirm("Block");
  await tab.shows("cannot apply", tab.toast);
  await untilStatus(403, { key: "abuser" });
  assert.equal((await ask({ key: "abuser", gateway: settings.released })).status, 200);
});
