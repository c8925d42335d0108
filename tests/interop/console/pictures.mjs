// Takes the pictures for scripts/draw-console: every view, at two widths, in both themes.

import { settings } from "./fleet.mjs";
import { scenario, Tab } from "./tab.mjs";

const VIEWS = {
  traffic: "traffic?last=5m",
  clients: "clients",
  client: "clients/hooli-search",
  blocked: "clients/198.51.100.23",
  rules: "rules",
  servers: "system",
  audit: "system/audit",
  keys: "system/keys?key=rl:account=acme",
};

async function photograph(tab, address, name, fullPage) {
  await tab.visit(address);
  // A card that has loaded may add others.
  await tab.page.locator(".card").first().waitFor();
  await tab.page.waitForFunction(() => !document.body.textContent.includes("Loading…"));
  await tab.page.screenshot({ path: `${settings.folder}/${name}.png`, fullPage });
}

scenario("the README's picture", async () => {
  const tab = await Tab.signedIn(settings.token, { viewport: { width: 1280, height: 860 }, deviceScaleFactor: 1.5 });
  await photograph(tab, VIEWS.traffic, "readme", false);
  await tab.page.close();
});

scenario("every view", async () => {
  const tab = await Tab.signedIn();
  for (const width of [1280, 390]) {
    await tab.page.setViewportSize({ width, height: 860 });
    for (const colorScheme of ["light", "dark"]) {
      await tab.page.emulateMedia({ colorScheme });
      for (const [name, address] of Object.entries(VIEWS)) {
        await photograph(tab, address, `${name}-${width}-${colorScheme}`, true);
      }
    }
  }
});
