// What the console says while the service or a node is down, and that it recovers unaided.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { api, settings, untilLimit, whileFrozen } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

const tab = await Tab.signedIn();

/** Runs an action while a server is dead, and then starts another in its place. */
async function whileDown(server, action) {
  process.kill(server.pid, "SIGKILL");
  try {
    await action();
  } finally {
    const [program, ...flags] = server.command;
    const child = spawn(program, flags, { env: { TOLLGATE_ADMIN_TOKEN: settings.token }, stdio: "ignore" });
    child.unref();
    process.on("exit", () => child.kill());
    server.pid = child.pid;
  }
}

scenario("a frozen service is not shown as live", async () => {
  await tab.visit("system");
  await tab.shows("Up", tab.card("Nodes"));
  await whileFrozen(settings.service, async () => {
    await tab.shows("No answer", tab.connection);
    await tab.shows(/does not answer\. What you see is from \d\d:/, tab.page.getByRole("alert"));
  });
  await tab.shows("Live", tab.connection);
  assert.equal(await tab.page.getByText("What you see is from").count(), 0);
});

scenario("Rules opened while the service is down fills in when it is back", async () => {
  const rules = await api("GET", "rules");
  await whileDown(settings.service, async () => {
    await tab.shows("No answer", tab.connection);
    await tab.visit("rules");
    await tab.shows("does not answer", tab.card("Editor"));
    assert.ok(await tab.editor.isHidden());
  });
  await tab.shows("Version 1In force", tab.card("Editor"));
  assert.equal(await tab.editor.inputValue(), rules);
  await tab.editor.fill(rules.replace("3/d", "4/d"));
  await tab.press("Review and save");
  await tab.confirm("Save");
  await untilLimit(4, { key: "anyone" });
});

scenario("a plan is changed while the node is down, and the console says that it was", async () => {
  await whileDown(settings.node, async () => {
    await tab.visit("system");
    await tab.shows("Down", tab.card("Nodes"));
    await tab.visitClient("upgraded");
    await tab.card("Limits").locator(".notice").waitFor();
    await tab.press("Change plan");
    await tab.choose("Tier", "pro");
    await tab.confirm("Save");
    await tab.shows("The plan is saved", tab.toast);
    await tab.shows("pro", tab.card("Plan"));
    await tab.press("Reset usage");
    await tab.press("Reset", tab.dialog);
    await tab.dialog.getByRole("alert").waitFor();
    await tab.confirm("Cancel");
  });
  await untilLimit(10, { key: "upgraded" });
  await tab.shows("of 10", tab.card("Limits"));
});
