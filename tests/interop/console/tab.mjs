// A tab with the console in it. It finds things as a user does, by their labels and text.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { settings, TIMEOUT_MS } from "./fleet.mjs";

const browser = await chromium.launch({ executablePath: settings.chromium });
after(() => browser.close());

/** What no page may do: throw, run injected script, break its security policy, or load from elsewhere. */
const faults = [];

export class Tab {
  /** The options are Playwright's, for a browser context. */
  static async open(options = {}) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
    page.setDefaultTimeout(TIMEOUT_MS);
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(`a ${dialog.type()} dialog: ${dialog.message()}`));
    page.on("request", (request) => request.url().startsWith(settings.url) || faults.push(request.url()));
    page.on("console", (message) => message.text().includes("Content Security") && faults.push(message.text()));
    await page.goto(settings.url);
    return new Tab(page);
  }

  static async signedIn(token = settings.token, options = {}) {
    const tab = await Tab.open(options);
    await tab.signIn(token);
    await tab.shows("Live", tab.connection);
    return tab;
  }

  constructor(page) {
    this.page = page;
    this.dialog = page.getByRole("dialog");
    this.toast = page.locator("#toasts");
    this.connection = page.locator("#connection");
    this.editor = page.getByLabel("The rules file");
  }

  async signIn(token) {
    await this.fill("Token", token);
    await this.press("Sign in");
  }

  /** Opens a view afresh, such as `rules` or `system/audit`. */
  visit(address) {
    return this.page.evaluate((address) => {
      document.querySelector("#toasts").replaceChildren();
      history.pushState(null, "", `#${address}`);
      dispatchEvent(new HashChangeEvent("hashchange"));
    }, address);
  }

  visitClient(id) {
    return this.visit(`clients/${encodeURIComponent(id)}`);
  }

  card(title) {
    return this.page.getByRole("region", { name: title, exact: true });
  }

  button(name, within = this.page) {
    return within.getByRole("button", { name, exact: true });
  }

  press(name, within) {
    return this.button(name, within).click();
  }

  field(label) {
    return this.page.getByLabel(label, { exact: true }).and(this.page.locator("input, select, textarea"));
  }

  fill(label, text) {
    return this.field(label).fill(text);
  }

  choose(label, option) {
    return this.field(label).selectOption({ label: option });
  }

  /** Submits the open dialog, and waits for it to close. */
  async confirm(name) {
    await this.press(name, this.dialog);
    await this.dialog.waitFor({ state: "detached" });
  }

  /** Waits for a text or a pattern. Its error has what was there instead. */
  async shows(text, within = this.page.locator("body")) {
    try {
      await within.filter({ hasText: text }).first().waitFor();
    } catch {
      assert.fail(`waited for ${text}, and the page has:\n${await this.page.locator("body").innerText()}`);
    }
  }

  /** Delays the requests that match until the function that it returns is called. The service still answers them. */
  async hold(method, pattern) {
    let release;
    const released = new Promise((resolve) => {
      release = resolve;
    });
    await this.page.route(pattern, async (route) => {
      if (route.request().method() === method) {
        await released;
      }
      await route.continue();
    });
    return release;
  }
}

/** A test that also fails if a page has a fault. */
export function scenario(name, run) {
  test(name, async () => {
    await run();
    assert.deepEqual(faults.splice(0), []);
  });
}
