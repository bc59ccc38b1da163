// The system's Chromium, headless.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";

const names = ["chromium", "chromium-browser", "google-chrome"];
const candidates = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
const executablePath = process.env.CHROMIUM_BIN ?? candidates.find(existsSync);
assert.ok(executablePath, "install Chromium, or set CHROMIUM_BIN");

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

/** A page in a profile of its own. A script error or a breach of the content security policy fails the test. */
export async function open(test, url, options = {}) {
  const context = await browser.newContext({ baseURL: new URL(url).origin, ...options });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/** Waits for this text to be on show. */
export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
