import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { createClient } from "redis";

const [executablePath, shots, token, nodePid, port, ...nodePorts] = process.argv.slice(2);
const origin = `http://127.0.0.1:${port}`;
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
page.setDefaultTimeout(90e3);
const faults = [];
page.on("pageerror", (error) => faults.push(error));
page.on("dialog", (dialog) => faults.push(dialog.message()));
page.on("request", (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));
page.on("console", (message) => message.text().includes("Content Security") && faults.push(message.text()));

const shows = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
const press = (name) => page.getByRole("button", { name, exact: true }).first().click();
const shoot = (name) => page.screenshot({ path: `${shots}/${name}.png` });
const api = (method, path, body) =>
  fetch(`${origin}/v1/${path}`, { method, body, headers: { authorization: `Bearer ${token}` } });

await page.goto(origin);
await page.fill("#token", "wrong");
await press("Sign in");
await shows("#sign-in-note", "The token is wrong");
await page.fill("#token", token);
await press("Sign in");

await shows("#node-count", "3 of 3");
await shows("#hottest", "rl:account=acme");
await shows("#most-denied", "rl:ip=127.0.0.1");
await shows("#allowed-rate", /[1-9]/);
await shows("#denied-rate", /[1-9]/);
await page.waitForTimeout(1000 * (process.env.CONSOLE_WATCH_SECONDS ?? 0));
await page.locator("#chart polyline.denied").waitFor({ state: "attached" });
await shoot("traffic");

await page.click("text=Clients");
await page.fill("#lookup-text", "key-91c0");
await press("Look up");
await shows("#counters", "of 50,000");
assert.deepEqual([await page.inputValue("#plan-tier"), await page.inputValue("#plan-account")], ["pro", "acme"]);
await page.selectOption("#plan-tier", "free");
await press("Change plan");
await shows("#counters", "of 1,000");
assert.deepEqual(await (await api("GET", "clients/key-91c0")).json(), { tier: "free", account: "acme" });
await press("Ban");
await shows("#counters", "banned");
await shoot("client");
await press("Unban");
await shows("#client-note", "lifted");
assert.ok(!(await page.textContent("#counters")).includes("banned"));
await press("Remove entry");
await shows("#plan-source", "rules file");

// Markup in a key, in a counter's name, and in bytes that are not text.
const markup = "<img src=x onerror=alert(1)>";
for (const nodePort of nodePorts) {
  const node = await createClient({ url: `redis://127.0.0.1:${nodePort}` }).connect();
  const hit = ["RL.HIT", Buffer.from(`${markup}\xff`, "latin1"), "log", "1", "1d", "AS", markup];
  await Promise.all(Array.from({ length: 5000 }, () => node.sendCommand(hit)));
  await node.close();
}
await page.click("text=Traffic");
await page.locator("#most-denied button", { hasText: markup }).first().dispatchEvent("click");
await shows("#counters td:nth-child(2)", markup);
await press("Reset counters");
await shows("#counters", "Nothing is counted");

await page.click("nav >> text=Rules");
await shows("#rules-title", "version 1");
const rules = await page.inputValue("#rules-text");
await page.fill("#rules-text", rules.replace("1000/h", markup));
await press("Save");
await shows("#rules-note", `Line 14, column 34: "${markup}"`);
await shows("#gutter mark", "14");
await shoot("rules");
await page.fill("#rules-text", `${rules}# </textarea>${markup}\n`);
await press("Save");
await shows("#rules-note", "Version 2 is in force");
await press("Restore");
await shows("#rules-note", "Version 3 is in force");
assert.equal(await page.inputValue("#rules-text"), rules);
await api("PUT", "rules", rules);
await press("Save");
await shows("#rules-note", "version 4 is in force. Copy your changes");

process.kill(Number(nodePid));
await page.emulateMedia({ colorScheme: "dark" });
await page.click("text=Traffic");
await shows("#nodes", "down");
await shoot("dark");
assert.equal(await page.locator("img").count(), 0);
await press("Sign out");
await shows("h2", "Sign in");
assert.deepEqual(faults, []);
await browser.close();
